// Uses a report as a reader would, and puts what it saw in the page's title.

/**
 * @param {string} selector
 * @returns {HTMLElement}
 */
const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/**
 * @param {HTMLElement} element
 * @param {string} key
 */
const press = (element, key) => element.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));

/**
 * @param {() => unknown} look
 * @param {() => void} act
 */
function changes(look, act) {
  const before = look();
  act();
  return look() !== before;
}

const [viewport, choice] = [find("#view0 .viewport"), find("nav button")];
const shownPart = () => find("#view0 svg").getAttribute("viewBox");
const litPanes = () => new Set([...document.querySelectorAll(".lit")].map((it) => it.closest(".pane"))).size;

const seen = {
  lights: changes(litPanes, () => choice.click()) && litPanes() >= 4,
  steps: changes(() => choice.getAttribute("aria-pressed"), () => press(choice, "ArrowDown")),
  clears: changes(litPanes, () => press(choice, "Escape")) && litPanes() === 0,
  zooms: changes(shownPart, () => press(viewport, "+")),
  pans: changes(shownPart, () => press(viewport, "ArrowLeft")),
  switches: changes(() => viewport.clientWidth, () => find('[data-shows="view1"]').click()),
  themes: changes(() => getComputedStyle(document.body).backgroundColor, () => find("#theme").click()),
};
document.title = Object.entries(seen).flatMap(([what, works]) => (works ? [what] : [])).join(" ");

export {};
