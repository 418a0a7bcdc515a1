// A sortable table that is updated in place.

import { count, element, setText } from './format.js';

const MAX_ROWS = 500;

// Columns have a `title` and a `value` of a row. They may have `isNumber`, `isLong`, `format`, `isBad`, or a
// `render` of their own.
export const text = (title, value, more) => ({ title, value, ...more });
export const number = (title, value, format = count, more) => ({ title, value, format, isNumber: true, ...more });
export const trouble = (title, value) => number(title, value, count, { isBad: (row) => value(row) > 0 });

function compare(a, b) {
  if (a == null || b == null) return (a != null) - (b != null);
  return typeof a === 'number' && typeof b === 'number' ? a - b : `${a}`.localeCompare(`${b}`, 'en', { numeric: true });
}

export class Table {
  rows = [];

  // `sortBy` is a column's title. `onPick` makes rows clickable, and `decorate` adjusts a row's element.
  constructor(parent, columns, { sortBy, empty = 'None.', onPick, decorate } = {}) {
    Object.assign(this, { columns, empty, onPick, decorate });
    parent.classList.add('table');
    this.table = parent.appendChild(element('table'));
    this.caption = this.table.createCaption();
    this.head = this.table.createTHead().insertRow();
    this.body = this.table.createTBody();
    for (const column of columns) {
      const header = this.head.appendChild(element('th', '', column.isNumber ? 'number' : ''));
      header.appendChild(element('button', column.title)).addEventListener('click', () => this.sort(column));
    }
    if (sortBy) this.sort(columns.find((column) => column.title === sortBy));
  }

  // Numbers start with the largest. The same column again turns the order round.
  sort(column) {
    this.direction = column === this.sorted ? -this.direction : column.isNumber ? -1 : 1;
    this.sorted = column;
    [...this.head.cells].forEach((header, place) => {
      header.ariaSort = this.columns[place] === column ? (this.direction > 0 ? 'ascending' : 'descending') : null;
    });
    this.show(this.rows, this.note);
  }

  show(rows, note = '') {
    Object.assign(this, { rows, note });
    const { sorted, direction, body } = this;
    const order = (a, b) => direction * compare(sorted.value(a), sorted.value(b));
    const shown = (sorted ? rows.toSorted(order) : rows).slice(0, MAX_ROWS);
    while (body.rows.length > shown.length) body.deleteRow(-1);
    shown.forEach((row, place) => this.fill(body.rows[place] ?? this.addLine(), row));
    const cut = rows.length > shown.length ? `The first ${MAX_ROWS} of ${count(rows.length)}. ` : '';
    setText(this.caption, rows.length || note ? cut + note : this.empty);
  }

  addLine() {
    const line = this.body.insertRow();
    this.columns.forEach(({ isNumber, isLong }) => line.append(element('td', '', isNumber ? 'number' : isLong ? 'long' : '')));
    if (this.onPick) {
      line.tabIndex = 0;
      line.addEventListener('click', () => this.onPick(line.row));
      line.addEventListener('keydown', (event) => event.key === 'Enter' && this.onPick(line.row));
    }
    return line;
  }

  fill(line, row) {
    line.row = row;
    this.decorate?.(line, row);
    this.columns.forEach(({ value, format = String, isBad, isNumber, render }, place) => {
      const cell = line.cells[place];
      if (render) return render(cell, row);
      const content = value(row);
      setText(cell, content == null ? '' : format(content));
      if (!isNumber) cell.title = cell.textContent.length > 30 ? cell.textContent : '';
      cell.classList.toggle('bad', Boolean(isBad?.(row)));
    });
  }
}
