// Numbers for people, and elements whose text is only ever text.

export const byId = (id) => document.getElementById(id);

export function element(name, text = '', className = '') {
  return Object.assign(document.createElement(name), { textContent: text, className });
}

// Leaves an unchanged text alone, so that it can be selected while the page updates.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export const count = (number) => number.toLocaleString('en', { maximumFractionDigits: Math.abs(number) < 100 ? 2 : 0 });

const scaled = (units, factor) => (number) => {
  let unit = 0;
  for (; number >= 999.5 && unit < units.length - 1; unit++) number /= factor;
  return number ? `${count(Number(number.toPrecision(3)))} ${units[unit]}` : '0';
};

export const micros = scaled(['µs', 'ms', 's'], 1000);
export const bytes = scaled(['B', 'KiB', 'MiB', 'GiB'], 1024);

// Brings a <dl> up to date with [term, text, isBad] triples.
export function showFacts(list, facts) {
  facts.forEach(([term, text, isBad], place) => {
    if (!list.children[place]) list.appendChild(element('div')).append(element('dt'), element('dd'));
    const [dt, dd] = list.children[place].children;
    setText(dt, term);
    setText(dd, text);
    dd.classList.toggle('bad', Boolean(isBad));
  });
}
