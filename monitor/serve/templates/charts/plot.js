// Draws in one chart's SVG. Places are percentages and only curves stretch, so it fits paper too.

// A forecast gets a strip of its own: to scale, it would be too thin to see on a long run.
const FORECAST_STRIP = 12;
const COLUMNS = 1500; // More points than twice this cannot be told apart.
const MOST_DOTS = 60;
const LETTER = 7; // The width of one in a label, in pixels.

const percent = (place) => `${place.toFixed(2)}%`;

function shape(parent, tag, attributes, text = "") {
  const element = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

class Plot {
  // `steps` and `values` are axes. The steps leave a `strip` free on the right.
  constructor(svg, steps, values, strip = 0) {
    Object.assign(this, { svg, steps, values, width: 100 - strip });
    svg.replaceChildren();
    this.back = shape(svg, "g", {});
    this.curves = this.stretched(0, this.width);
    this.front = shape(svg, "g", {});
    this.overlay = shape(svg, "g", {});
  }

  x = (step) => clamp(this.steps.share(step), 0, 1) * this.width;
  y = (value) => clamp(100 - this.values.share(value) * 100, -1e4, 1e4);
  place = ({ step, value }) => `${+(this.steps.share(step) * 100).toFixed(2)} ${+this.y(value).toFixed(2)}`;
  holds = (step) => this.steps.low <= step && step <= this.steps.high;

  stretched(x, width) {
    const box = { x: percent(x), width: percent(width), viewBox: "0 0 100 100", preserveAspectRatio: "none" };
    return shape(this.svg, "svg", box);
  }

  // `pixels` is the width of the SVG with its labels.
  drawAxes(pixels, hasValues) {
    const ticks = hasValues ? this.values.ticks(6) : [];
    const margin = Math.max(44, ...ticks.map(({ label }) => label.length * LETTER + 4));
    this.svg.style.setProperty("--labels", `${margin}px`);
    this.pixels = ((pixels - margin) * this.width) / 100;
    for (const { value, label } of ticks) {
      const y = percent(this.y(value));
      shape(this.back, "line", { class: "grid", x2: "100%", y1: y, y2: y });
      shape(this.back, "text", { class: "y", x: -7, y }, label);
    }
    shape(this.back, "line", { class: "axis", x2: percent(this.width), y1: "100%", y2: "100%" });
    for (let most = 8; most >= 1; most--) {
      const marks = this.steps.ticks(most, true).map((tick) => this.stepLabel(tick));
      if (most > 1 && marks.some(({ left }, at) => left < marks[at - 1]?.right + 12)) continue;
      for (const { value, label, dx } of marks) {
        shape(this.back, "text", { class: "x", x: percent(this.x(value)), dx, y: "100%", dy: 17 }, label);
      }
      break;
    }
  }

  // Where it stands, in pixels. The last is moved by `dx`, to stay in its card and off a forecast's label.
  stepLabel({ value, label }) {
    const [middle, half] = [this.steps.share(value) * this.pixels, (label.length * LETTER) / 2];
    const dx = Math.min(this.pixels + (this.width < 100 ? 0 : 12) - middle - half, 0);
    return { value, label, dx, left: middle + dx - half, right: middle + dx + half };
  }

  // A line through the values, and a band from the lowest to the highest where they are thinned.
  drawCurve(points, kind, stairs = false) {
    let [line, band] = ["", ""];
    const shown = points.filter((point) => isFinitePoint(point) && this.holds(point.step));
    const dotted = shown.length <= Math.min(MOST_DOTS, this.pixels / 9) && !stairs && !kind;
    const pieces = this.unbroken(points);
    for (const piece of pieces) {
      for (const [from, to] of equalRuns(piece, (point) => point.thinned)) {
        const joined = piece.slice(Math.max(from - 1, 0), to + 1);
        if (!piece[from].thinned) line += this.line(piece.slice(from, to), stairs);
        else if (joined[0].step < this.steps.high && joined.at(-1).step > this.steps.low) band += this.outline(joined);
      }
    }
    if (band) shape(this.curves, "path", { class: `band ${kind}`, d: band });
    if (line) shape(this.curves, "path", { class: `curve ${kind}${shown.length > this.pixels ? " dense" : ""}`, d: line });
    const lone = pieces.filter((piece) => piece.length === 1).flat();
    for (const { step, value } of dotted ? shown : lone.filter(({ step }) => this.holds(step))) {
      const r = shown.length > 1 ? 2 : 4;
      shape(this.front, "circle", { class: `dot ${kind}`, cx: percent(this.x(step)), cy: percent(this.y(value)), r });
    }
  }

  // The finite points, split at values that are not, where the gap is wide enough to be seen.
  unbroken(points) {
    const pieces = [];
    points.forEach((point, at) => {
      if (!isFinitePoint(point)) return;
      const before = pieces.at(-1)?.at(-1);
      const gap = before && (this.steps.share(point.step) - this.steps.share(before.step)) * this.pixels;
      const stray = point.thinned && points[at - 3]?.step <= before?.step; // Its neighbours were not kept.
      if (before && (before === points[at - 1] || gap < 4 || stray)) pieces.at(-1).push(point);
      else pieces.push([point]);
    });
    return pieces;
  }

  line(points, stairs) {
    if (points.length > 2 * COLUMNS) {
      const columns = equalRuns(points, ({ step }) => Math.floor(this.steps.share(step) * COLUMNS));
      points = columns.flatMap(([from, to]) => extremes(points.slice(from, to)).sort((a, b) => a.step - b.step));
    }
    if (stairs) points = points.flatMap((point, at) => [{ ...point, value: (points[at - 1] ?? point).value }, point]);
    return `M${points.map(this.place).join(" ")}`;
  }

  outline(points) {
    const stretches = equalRuns(points, (point) => point.thinned && point.stretch);
    const ends = stretches.map(([from, to]) => extremes(points.slice(from, to)));
    const [lows, highs] = [0, 1].map((side) => ends.map((pair) => pair[side]));
    return `M${[points[0], ...highs, points.at(-1), ...lows.reverse()].map(this.place).join(" ")}Z`;
  }

  // A bar for values that stay NaN or infinite, and a cross for one, with room between crosses.
  drawNonfinite(points, kind) {
    let free = -Infinity;
    for (const [from, to] of equalRuns(points, isFinitePoint)) {
      const [first, last] = [points[from], points[to - 1]];
      if (isFinitePoint(first) || last.step < this.steps.low || first.step > this.steps.high) continue;
      const [left, right] = [this.x(first.step), this.x(last.step)];
      const pixel = this.width / this.pixels;
      if (right - left > 6 * pixel && (to - from > 2 || !first.thinned)) {
        shape(this.front, "line", { class: `nan ${kind}`, x1: percent(left), x2: percent(right), y1: "100%", y2: "100%" });
      } else if (left >= free) {
        shape(this.front, "text", { class: `nan ${kind}`, x: percent(left), y: "100%" }, "×");
        free = left + 20 * pixel;
      }
    }
  }

  drawForecast({ lower, median, upper }) {
    const strip = this.stretched(this.width, 100 - this.width);
    const places = (values) => values.map((value, at) => `${(100 * at) / (values.length - 1 || 1)},${this.y(value)}`);
    shape(strip, "polygon", { class: "interval", points: [...places(upper), ...places(lower).reverse()].join(" ") });
    shape(strip, "polyline", { class: "median", points: places(median).join(" ") });
    const dx = Math.max(4 * LETTER - (this.pixels * (100 / this.width - 1)) / 2, 0); // Clear of the last step.
    shape(this.back, "text", { x: percent((100 + this.width) / 2), dx, y: "100%", dy: 17 }, `next ${median.length}`);
  }

  drawSpan(parent, kind, first, last, height = "100%") {
    const [left, right] = [this.x(first), this.x(last)];
    shape(parent, "rect", { class: kind, x: percent(left), width: percent(right - left), height });
  }

  drawRule(parent, kind, step) {
    const x = percent(this.x(step));
    if (this.holds(step)) shape(parent, "line", { class: kind, x1: x, x2: x, y2: "100%" });
  }

  drawDot(parent, kind, step, y) {
    if (this.holds(step)) shape(parent, "circle", { class: kind, cx: percent(this.x(step)), cy: percent(y), r: 3.5 });
  }
}

// Where each run of items with the same key starts and ends.
function equalRuns(items, key) {
  const runs = [];
  let known;
  items.forEach((item, at) => {
    const own = key(item);
    if (at && own === known) runs.at(-1)[1]++;
    else runs.push([at, at + 1]);
    known = own;
  });
  return runs;
}

function extremes(points) {
  return [points.reduce((a, b) => (b.value < a.value ? b : a)), points.reduce((a, b) => (b.value > a.value ? b : a))];
}
