// The keyboard and the mouse, sent whenever they change. Keys go by their places, whatever the layout.

const ACTIONS = {
  KeyA: 'left', ArrowLeft: 'left',
  KeyD: 'right', ArrowRight: 'right',
  KeyW: 'jump', ArrowUp: 'jump', Space: 'jump',
};

export class Controls {
  #scene;
  #send;
  #isEnabled = false;
  #keys = new Set();
  #isFiring = false;
  #pointer = [innerWidth, innerHeight / 2];
  #serial = 0;

  constructor(canvas, scene, send) {
    this.#scene = scene;
    this.#send = send;
    addEventListener('keydown', (event) => {
      const isShortcut = event.ctrlKey || event.metaKey || event.altKey;
      if (!this.#isEnabled || !ACTIONS[event.code] || isShortcut || event.target.id === 'line') return;
      event.preventDefault();
      if (event.repeat) return;
      this.#keys.add(event.code);
      this.#report(ACTIONS[event.code] === 'jump');
    });
    addEventListener('keyup', (event) => this.#keys.delete(event.code) && this.#report());
    addEventListener('blur', () => this.release());
    addEventListener('pointermove', (event) => this.#point(event, this.#isFiring && event.buttons % 2 === 1));
    addEventListener('pointerup', (event) => this.#point(event, false));
    canvas.addEventListener('pointerdown', (event) => this.#point(event, event.button === 0));
    canvas.addEventListener('contextmenu', (event) => event.preventDefault());
  }

  setEnabled(isEnabled) {
    this.#isEnabled = isEnabled;
    this.release();
  }

  release() {
    this.#keys.clear();
    this.#isFiring = false;
    this.#report();
  }

  // The aim changes under a resting mouse too, and matters only while firing.
  followCamera() {
    this.#scene.aim = this.#scene.directionTo(this.#pointer);
    if (this.#isFiring) this.#report();
  }

  #point(event, isFiring) {
    this.#pointer = [event.clientX, event.clientY];
    if (isFiring === this.#isFiring) return;
    this.#isFiring = isFiring;
    this.#report();
  }

  #report(jump = false) {
    if (!this.#isEnabled) return;
    const holds = (action) => [...this.#keys].some((key) => ACTIONS[key] === action);
    this.#serial += 1;
    this.#send({
      type: 'controls',
      serial: this.#serial,
      left: holds('left'),
      right: holds('right'),
      jump,
      fire: this.#isFiring,
      aim: this.#scene.directionTo(this.#pointer),
    });
  }
}
