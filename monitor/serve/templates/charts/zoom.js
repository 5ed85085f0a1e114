// What the mouse, fingers, keys and buttons do to a group of charts.

const SHORTEST_DRAG = 8; // In pixels. Less is a click or a tap.
const WHEEL_REST = 300; // In milliseconds. After it, the next turn is another zoom.
const ZOOM_KEYS = { "+": "in", "=": "in", "-": "out", 0: "all", Escape: "all" };
const PAN_KEYS = { ArrowLeft: "earlier", ArrowRight: "later" };

class Zoom {
  constructor(group) {
    this.group = group;
    this.pressed = new Map(); // By pointer: where it went down, and where it is.
    const onPlots = {
      pointerdown: this.press,
      pointermove: this.move,
      pointerup: this.release,
      pointercancel: this.release,
      pointerout: this.leave,
      dblclick: () => this.zoom("all"),
      wheel: this.wheel,
      keydown: this.key,
      focusout: () => group.point(null),
    };
    for (const [type, handle] of Object.entries(onPlots)) {
      const listener = (event) => {
        const figure = [...group.figures.values()].find(({ svg }) => svg.contains(event.target));
        if (figure) handle.call(this, event, figure);
      };
      group.root.addEventListener(type, listener, { passive: false });
    }
    const tools = group.find(".tools");
    tools.addEventListener("click", ({ target }) => target.dataset.zoom && this.zoom(target.dataset.zoom));
    tools.addEventListener("change", ({ target }) => target.matches("input") && this.type(tools));
  }

  // Where a pointer is, in the figure's own terms.
  locate({ clientX, clientY }, { svg }) {
    const axis = svg.querySelector(".axis").getBBox();
    const { e: left, f: top } = svg.getScreenCTM();
    const [first, last] = this.group.range;
    const share = clamp((clientX - left) / axis.width, 0, 1);
    const stepsPerPixel = (last - first) / axis.width;
    return { share, step: first + share * (last - first), stepsPerPixel, x: clientX, y: clientY - top, height: axis.y };
  }

  press(event, figure) {
    if (event.button) return;
    if (event.isPrimary) this.pressed.clear();
    figure.svg.setPointerCapture(event.pointerId);
    const at = this.locate(event, figure);
    this.pressed.set(event.pointerId, { from: at, to: at });
    for (const finger of this.pressed.values()) finger.from = finger.to;
    this.pinched = this.pressed.size > 1;
    this.group.selection = null;
    this.group.point(this.pinched ? null : this.group.pick(figure, at));
  }

  move(event, figure) {
    const { group } = this;
    const [at, own] = [this.locate(event, figure), this.pressed.get(event.pointerId)];
    if (own) own.to = at;
    if (own && this.pinched) return this.pinch();
    const dragged = own && Math.abs(at.x - own.from.x) >= SHORTEST_DRAG;
    group.selection = dragged ? [own.from.step, at.step].sort((a, b) => a - b) : null;
    group.point(group.pick(figure, at));
  }

  // The steps that two fingers went down on stay under them.
  pinch() {
    const [a, b] = this.pressed.values();
    const span = b && (b.from.step - a.from.step) / (b.to.share - a.to.share);
    if (!(span > 0 && Number.isFinite(span))) return;
    const first = a.from.step - a.to.share * span;
    this.preview(this.group.viewOf(first, first + span));
  }

  // A gesture goes into the URL once, at its end.
  preview(view) {
    Object.assign(this.group.view, view);
    this.group.render();
  }

  release(event) {
    const { group } = this;
    const { selection } = group;
    if (!this.pressed.delete(event.pointerId)) return;
    group.selection = null;
    if (this.pinched) group.writeAddress(true);
    else if (event.type === "pointercancel") group.point(null); // The page is being scrolled.
    else if (selection) group.show(group.viewOf(...selection));
  }

  leave(event, { svg }) {
    if (event.pointerType !== "touch" && !svg.contains(event.relatedTarget)) this.group.point(null);
  }

  // With Ctrl, as a pinch on a touchpad comes. The wheel alone scrolls the page.
  wheel(event, figure) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    this.preview(this.scaled(Math.exp(clamp(event.deltaY, -25, 25) / 100), this.locate(event, figure).step));
    clearTimeout(this.resting);
    this.resting = setTimeout(() => this.group.writeAddress(true), WHEEL_REST);
  }

  key(event, { chart }) {
    const { group } = this;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const action = (event.shiftKey && PAN_KEYS[event.key]) || ZOOM_KEYS[event.key];
    const upward = { ArrowUp: 1, ArrowDown: -1 }[event.key];
    if (action) this.zoom(action, !event.repeat);
    else if (["ArrowLeft", "ArrowRight", "Home", "End"].includes(event.key)) this.walk(event.key, chart);
    else if (upward && group.cursor && group.neighbour) group.point(group.neighbour(chart, upward));
    else return;
    event.preventDefault();
  }

  // Moves the cursor by one point, or to an end of the view. The view follows it.
  walk(key, chart) {
    const { group } = this;
    const [stops, [first, last]] = [group.stops(chart), group.range];
    const inView = between(stops, first, last);
    const from = group.cursor?.step;
    const next = {
      Home: inView[0],
      End: inView.at(-1),
      ArrowLeft: group.cursor ? stops[indexAt(stops, from) - 1] : inView.at(-1),
      ArrowRight: group.cursor ? stops[indexAt(stops, from + 1)] : inView[0],
    }[key];
    if (!next) return;
    const half = (last - first) / 2;
    if (next.step < first || next.step > last) group.show(group.viewOf(next.step - half, next.step + half), false);
    group.point(next);
  }

  zoom(action, undoable = true) {
    const { group } = this;
    const [first, last] = group.range;
    const shift = Math.ceil((last - first) / 3) * (action === "earlier" ? -1 : 1);
    if (action === "all") group.show({ steps: null });
    else if (action === "in" || action === "out") group.show(this.scaled(action === "in" ? 0.5 : 2, group.cursor?.step), undoable);
    else group.show(group.viewOf(first + shift, last + shift), undoable);
  }

  // The view with `factor` times as many steps. The `fixed` step stays where it is.
  scaled(factor, fixed) {
    const [first, last] = this.group.range;
    const span = (factor < 1 ? Math.floor : Math.ceil)((last - first) * factor);
    fixed ??= (first + last) / 2;
    const start = fixed - ((fixed - first) / (last - first)) * span;
    return this.group.viewOf(start, start + span);
  }

  // A step that was typed in. What is no step stands for that end of the run.
  type(tools) {
    const { group } = this;
    const [first, last] = [...tools.querySelectorAll("input")].map((input, at) => {
      const typed = readStep(input.value);
      input.defaultValue = input.value;
      return clamp(Number.isNaN(typed) ? group.full[at] : typed, ...group.full);
    });
    const [from, to] = group.range;
    if (first === last) {
      group.show(group.viewOf(first - 1, first + 1));
      return group.point({ step: first, attempt: group.chosen });
    }
    // One end may be typed past the other, which is yet to be changed.
    const ends = first < last ? [first, last] : first === from ? [last - (to - from), last] : [first, first + to - from];
    group.show(group.viewOf(...ends.map((end) => clamp(end, ...group.full))));
  }
}
