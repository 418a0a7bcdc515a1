// The blocks, their damage, and the minimap's picture of them. It draws in blocks, not pixels.

const shade = (colour, factor) => `rgb(${colour.map((channel) => Math.min(255, channel * factor)).join(' ')})`;

export class Terrain {
  size = [0, 0];
  // A pixel for each block.
  overview = document.createElement('canvas');
  // Row by row, as 0xAABBGGRR. Zero is air.
  #colours = new Uint32Array();
  // Health by block, for those near any damage.
  #damage = new Map();

  setMap({ size, runs }) {
    this.size = size;
    this.#colours = new Uint32Array(size[0] * size[1]);
    this.#damage.clear();
    let start = 0;
    for (const [length, colour] of runs) {
      if (colour) this.#colours.fill(0xff000000 | (colour[2] << 16) | (colour[1] << 8) | colour[0], start, start + length);
      start += length;
    }
    [this.overview.width, this.overview.height] = size;
    if (start > 0) this.overview.getContext('2d').putImageData(new ImageData(new Uint8ClampedArray(this.#colours.buffer), size[0]), 0, 0);
  }

  setDamage(blocks) {
    const pen = this.overview.getContext('2d');
    for (const [index, health] of this.#damage) {
      if (health > 0) continue;
      pen.fillStyle = shade(this.#colourAt(index), 1);
      pen.fillRect(index % this.size[0], Math.floor(index / this.size[0]), 1, 1);
    }
    this.#damage = new Map(blocks.map(([x, y, health]) => [y * this.size[0] + x, health]));
    blocks.filter(([, , health]) => health === 0).forEach(([x, y]) => pen.clearRect(x, y, 1, 1));
  }

  draw(pen, [left, top, right, bottom], fullHealth) {
    for (let y = Math.max(0, Math.floor(top)); y < Math.min(this.size[1], bottom); y++) {
      for (let x = Math.max(0, Math.floor(left)); x < Math.min(this.size[0], right); x++) {
        if (this.#isSolid(x, y)) this.#drawBlock(pen, x, y, fullHealth);
      }
    }
  }

  #colourAt(index) {
    const colour = this.#colours[index];
    return [colour & 255, (colour >> 8) & 255, (colour >> 16) & 255];
  }

  #isSolid(x, y) {
    const index = y * this.size[0] + x;
    return x >= 0 && x < this.size[0] && this.#colours[index] > 0 && this.#damage.get(index) !== 0;
  }

  #drawBlock(pen, x, y, fullHealth) {
    const index = y * this.size[0] + x;
    const colour = this.#colourAt(index);
    const wear = 1 - Math.min(1, (this.#damage.get(index) ?? fullHealth) / fullHealth);
    const grain = (Math.imul(x * 73 + y * 151, 0x9e3779b1) >>> 28) / 15;
    const isTop = !this.#isSolid(x, y - 1);
    const light = ((isTop ? 0.72 : 0.5) + 0.07 * grain) * (1 - 0.35 * wear);
    pen.fillStyle = shade(colour, light * 0.72);
    pen.fillRect(x, y, 1.02, 1.02);
    pen.fillStyle = shade(colour, light);
    pen.fillRect(x + 0.04, y + 0.04, 0.92, 0.92);
    if (isTop) {
      pen.fillStyle = shade(colour, 1.45 - 0.5 * wear);
      pen.fillRect(x, y, 1.02, 0.13);
    }
    if (wear > 0) this.#drawCracks(pen, x, y, grain, wear);
  }

  #drawCracks(pen, x, y, grain, wear) {
    const [middleX, middleY] = [x + 0.35 + 0.3 * grain, y + 0.5];
    pen.beginPath();
    for (let crack = 0; crack < 2 + 4 * wear; crack++) {
      const angle = 6 * grain + 2.4 * crack;
      pen.moveTo(middleX, middleY);
      pen.lineTo(middleX + 0.2 * Math.cos(angle + 0.6), middleY + 0.2 * Math.sin(angle + 0.6));
      pen.lineTo(x + 0.5 + 0.47 * Math.cos(angle), y + 0.5 + 0.47 * Math.sin(angle));
    }
    pen.lineWidth = 0.06;
    pen.strokeStyle = wear > 0.5 ? '#ff8a3dc0' : '#0a0e1ac0';
    pen.stroke();
  }
}
