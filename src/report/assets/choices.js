// Buttons that switch views (`data-shows`) and that light code (`data-lights`). Both name element ids.

const switches = [...document.querySelectorAll("button[data-shows]")];
const choices = [...document.querySelectorAll("button[data-lights]")];

/**
 * @param {Element} button
 * @param {string} attribute
 * @returns {HTMLElement[]}
 */
function targets(button, attribute) {
  return (button.getAttribute(attribute) ?? "").split(" ").flatMap((id) => document.getElementById(id) ?? []);
}

/** @param {Element} chosen */
function show(chosen) {
  for (const button of chosen.parentElement?.children ?? []) {
    button.setAttribute("aria-pressed", String(button === chosen));
    targets(button, "data-shows").forEach((view) => (view.hidden = button !== chosen));
  }
  document.dispatchEvent(new Event("lit"));
}

/** @param {Element | null} chosen Null puts all lights out. */
function light(chosen) {
  choices.forEach((button) => button.setAttribute("aria-pressed", String(button === chosen)));
  document.querySelectorAll(".lit").forEach((element) => element.classList.remove("lit"));
  if (chosen) targets(chosen, "data-lights").forEach((element) => element.classList.add("lit"));
  scrollSourcesTo(".lit");
  document.dispatchEvent(new Event("lit"));
}

/** @param {string} selector What to bring into view in each source pane, without moving the page. */
function scrollSourcesTo(selector) {
  for (const pane of document.querySelectorAll(".source")) {
    const first = pane.querySelector(selector);
    if (first instanceof HTMLElement) pane.scrollTop = first.offsetTop - pane.clientHeight / 4;
  }
}

/**
 * @param {KeyboardEvent} event
 * @param {Element} button
 */
function step(event, button) {
  const item = button.parentElement;
  const next = event.key === "ArrowDown" ? item?.nextElementSibling : item?.previousElementSibling;
  const neighbour = next?.querySelector("button");
  event.preventDefault();
  if (!neighbour) return;
  neighbour.focus();
  light(neighbour);
}

switches.forEach((button) => button.addEventListener("click", () => show(button)));
for (const button of choices) {
  button.addEventListener("click", () => {
    light(button.getAttribute("aria-pressed") === "true" ? null : button);
    // The findings stand above the sources, perhaps a screen away.
    if (!button.closest("nav")) document.querySelector(".line.lit")?.scrollIntoView({ block: "nearest" });
  });
}
document.addEventListener("keydown", (event) => {
  const button = choices.find((choice) => choice === event.target);
  if (event.key === "Escape") light(null);
  else if (button && ["ArrowDown", "ArrowUp"].includes(event.key)) step(event, button);
});
scrollSourcesTo("mark");

export {};
