// @ts-check
// Steps through a schedule: lights the line that a row ran, and lists the values written up to it.

/** @typedef {{ name: string, value: string, private: boolean }} Change */

const rows = [.../** @type {NodeListOf<HTMLTableRowElement>} */ (document.querySelectorAll("#steps tr"))];
let current = 0;

/**
 * The row that each button leads to.
 * @type {Record<string, () => number>}
 */
const targets = {
  first: () => 0,
  back: () => Math.max(current - 1, 0),
  next: () => Math.min(current + 1, rows.length - 1),
  switch: () => {
    const next = rows.findIndex((row, at) => at > current && row.dataset.thread !== rows[current].dataset.thread);
    return next < 0 ? current : next;
  },
  last: () => rows.length - 1,
};

/** @type {Record<string, string | undefined>} */
const keys = { ArrowLeft: "back", ArrowRight: "next" };

/**
 * Scrolls a pane, and not the page, until the element is in sight.
 * @param {HTMLElement} element
 */
function reveal(element) {
  const pane = element.closest(".source, .schedule");
  if (!pane) return;
  const [outer, inner] = [pane.getBoundingClientRect(), element.getBoundingClientRect()];
  if (inner.top < outer.top + 2 * inner.height || inner.bottom > outer.bottom - inner.height) {
    pane.scrollTop += inner.top - outer.top - outer.height / 2;
  }
}

function showValues() {
  /** @type {Map<string, { change: Change, thread: string, fresh: boolean }>} */
  const values = new Map();
  for (const row of rows.slice(0, current + 1)) {
    const thread = row.dataset.thread ?? "";
    for (const change of /** @type {Change[]} */ (JSON.parse(row.dataset.changes ?? "[]"))) {
      values.set(change.private ? `${thread} ${change.name}` : change.name, { change, thread, fresh: row === rows[current] });
    }
  }
  const table = /** @type {HTMLTableElement} */ (document.getElementById("values"));
  table.replaceChildren();
  const sharedFirst = [...values.values()].sort((a, b) => Number(a.change.private) - Number(b.change.private));
  for (const { change, thread, fresh } of sharedFirst) {
    const row = table.insertRow();
    row.classList.toggle("fresh", fresh);
    row.insertCell().textContent = `${change.name} = ${change.value}`;
    row.insertCell().textContent = change.private ? `local to thread ${thread}` : `written by thread ${thread}`;
  }
}

/** @param {number} position */
function show(position) {
  rows[current].removeAttribute("aria-current");
  current = position;
  rows[current].setAttribute("aria-current", "step");
  reveal(rows[current]);
  document.querySelector(".line.lit")?.classList.remove("lit");
  const line = document.getElementById(rows[current].dataset.line ?? "");
  if (line) {
    line.classList.add("lit");
    reveal(line);
  }
  for (const [id, target] of Object.entries(targets)) {
    document.getElementById(id)?.toggleAttribute("disabled", target() === current);
  }
  showValues();
}

if (rows.length > 0) {
  rows.forEach((row, position) => row.addEventListener("click", () => show(position)));
  for (const [id, target] of Object.entries(targets)) {
    document.getElementById(id)?.addEventListener("click", () => show(target()));
  }
  document.addEventListener("keydown", (event) => {
    const button = keys[event.key];
    if (button && !event.altKey && !event.ctrlKey && !event.metaKey) {
      event.preventDefault();
      show(targets[button]());
    }
  });
  show(0);
}
