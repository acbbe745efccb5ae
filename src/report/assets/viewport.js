// Pans and zooms each picture, by changing the part of it that its SVG shows.

const ZOOM_STEP = 1.3;
const PAN_PIXELS = 60;
/** In pixels for each unit of the picture. */
const SCALES = { natural: 1.25, largest: 8 };

class Viewport {
  /**
   * @param {HTMLElement} frame
   * @param {SVGSVGElement} svg
   */
  constructor(frame, svg) {
    this.frame = frame;
    this.svg = svg;
    const { x, y, width, height } = svg.viewBox.baseVal;
    this.whole = new DOMRect(x, y, width, height);
    /** The point in the middle of the frame. */
    this.centre = { x: 0, y: 0 };
    /** Zero until the frame is first shown. */
    this.scale = 0;
  }

  /** @param {DOMRect} area */
  scaleFor(area) {
    const { clientWidth, clientHeight } = this.frame;
    return Math.min(SCALES.natural, clientWidth / area.width, clientHeight / area.height);
  }

  /** @param {DOMRect} area */
  fit(area = this.whole) {
    this.centre = { x: area.x + area.width / 2, y: area.y + area.height / 2 };
    this.scale = this.scaleFor(area);
    this.draw();
  }

  /**
   * @param {number} right In pixels.
   * @param {number} down
   */
  pan(right, down) {
    this.centre = { x: this.centre.x + right / this.scale, y: this.centre.y + down / this.scale };
    this.draw();
  }

  /** @param {number} factor The point this many pixels right of and below the middle stays put. */
  zoom(factor, right = 0, down = 0) {
    this.pan(right, down);
    this.scale = Math.min(SCALES.largest, Math.max(this.scaleFor(this.whole) / 2, this.scale * factor));
    this.pan(-right, -down);
  }

  /** Brings what is lit into view, unless the whole picture is there and readable. */
  reveal() {
    if (this.frame.clientWidth === 0) return;
    if (this.scale === 0) this.fit();
    const boxes = [...this.svg.querySelectorAll(".lit")].map((element) => element.getBoundingClientRect());
    if (boxes.length === 0) return;
    if (this.scaleFor(this.whole) > SCALES.natural / 2) return this.fit();
    const toPicture = this.svg.getScreenCTM()?.inverse();
    const first = new DOMPoint(Math.min(...boxes.map((it) => it.left)), Math.min(...boxes.map((it) => it.top)));
    const last = new DOMPoint(Math.max(...boxes.map((it) => it.right)), Math.max(...boxes.map((it) => it.bottom)));
    const [from, to] = [first.matrixTransform(toPicture), last.matrixTransform(toPicture)];
    const margin = 50;
    this.fit(new DOMRect(from.x - margin, from.y - margin, to.x - from.x + 2 * margin, to.y - from.y + 2 * margin));
  }

  draw() {
    const [width, height] = [this.frame.clientWidth / this.scale, this.frame.clientHeight / this.scale];
    if (!(width > 0 && Number.isFinite(width))) return;
    this.svg.setAttribute("viewBox", `${this.centre.x - width / 2} ${this.centre.y - height / 2} ${width} ${height}`);
  }
}

/** @type {Record<string, (view: Viewport) => void>} By key, or by the `data-zoom` of a button. */
const COMMANDS = {
  ArrowLeft: (view) => view.pan(-PAN_PIXELS, 0),
  ArrowRight: (view) => view.pan(PAN_PIXELS, 0),
  ArrowUp: (view) => view.pan(0, -PAN_PIXELS),
  ArrowDown: (view) => view.pan(0, PAN_PIXELS),
  in: (view) => view.zoom(ZOOM_STEP),
  out: (view) => view.zoom(1 / ZOOM_STEP),
  fit: (view) => view.fit(),
};
Object.assign(COMMANDS, { "+": COMMANDS.in, "=": COMMANDS.in, "-": COMMANDS.out, 0: COMMANDS.fit });

/** @param {Viewport} view */
function listen(view) {
  const { frame } = view;
  frame.addEventListener("keydown", (event) => {
    if (!(event.key in COMMANDS) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    COMMANDS[event.key](view);
  });
  for (const button of frame.parentElement?.querySelectorAll("[data-zoom]") ?? []) {
    button.addEventListener("click", () => COMMANDS[button.getAttribute("data-zoom") ?? "fit"](view));
  }
  frame.addEventListener("pointerdown", (event) => frame.setPointerCapture(event.pointerId));
  frame.addEventListener("pointermove", (event) => {
    if (frame.hasPointerCapture(event.pointerId)) view.pan(-event.movementX, -event.movementY);
  });
  frame.addEventListener("wheel", (event) => {
    // Otherwise the wheel scrolls the page, as it does everywhere else.
    if (document.activeElement !== frame && !event.ctrlKey) return;
    event.preventDefault();
    const { x, y, width, height } = frame.getBoundingClientRect();
    view.zoom(ZOOM_STEP ** -Math.sign(event.deltaY), event.clientX - x - width / 2, event.clientY - y - height / 2);
  });
  document.addEventListener("lit", () => view.reveal());
  addEventListener("resize", () => view.draw());
  view.reveal();
}

for (const svg of document.querySelectorAll(".viewport > svg")) {
  if (svg instanceof SVGSVGElement && svg.parentElement) listen(new Viewport(svg.parentElement, svg));
}

export {};
