// The read-out of the charts.
"use strict";

let pointer = null;

// Shows, in every chart of a run, the reading nearest to the step under the pointer.
function readOut() {
  for (const figure of document.querySelectorAll(".reading")) figure.classList.remove("reading");
  const under = pointer && document.elementFromPoint(pointer.x, pointer.y)?.closest("figure");
  if (!under) return;
  const [first, last, width] = ["first", "last", "width"].map((key) => Number(under.dataset[key]));
  const axis = under.querySelector(".axis").getBoundingClientRect();
  const wanted = first + ((pointer.x - axis.left) / axis.width) * (last - first);
  for (const figure of under.parentElement.children) {
    const [step, value] = figure.dataset.readings
      .split(";")
      .map((reading) => reading.split("="))
      .reduce((a, b) => (Math.abs(b[0] - wanted) < Math.abs(a[0] - wanted) ? b : a));
    const at = `${((step - first) / (last - first)) * width}%`;
    for (const end of ["x1", "x2"]) figure.querySelector(".pointer").setAttribute(end, at);
    figure.querySelector("output").value = `${value} at step ${Number(step).toLocaleString("en")}`;
    figure.classList.add("reading");
  }
}

for (const type of ["pointermove", "pointerdown"]) {
  document.addEventListener(type, (event) => {
    pointer = { x: event.clientX, y: event.clientY };
    readOut();
  });
}
document.addEventListener("refreshed", readOut);
