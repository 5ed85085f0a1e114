// The filter of the list. It is kept in the URL, as `?filter=`.
"use strict";

if (document.getElementById("filter")) {
  const input = document.getElementById("filter");
  const wordsOf = (text) => text.toLowerCase().replace(/(\d),(?=\d{3})/g, "$1").split(/\s+/).filter(Boolean);
  // Not what is folded: every run has `crash` among its detectors.
  const shown = (cell) => (cell.querySelector("details:not([open]) summary") ?? cell).textContent;
  const wordsOfRow = (row) => wordsOf([row.dataset.filter, ...[...row.cells].map(shown)].join(" "));

  // Each word may be part of any word of a row. A whole label is not: seed=1 is not seed=10.
  function matching(rows, words) {
    const own = words.length ? rows.map(wordsOfRow) : [];
    const tests = words.map((word) =>
      word.includes("=") && own.some((each) => each.includes(word))
        ? (other) => other === word
        : (other) => other.includes(word),
    );
    return rows.map((_, place) => tests.every((test) => own[place].some(test)));
  }

  function applyFilter() {
    const [rows, words] = [[...document.querySelectorAll("tr[data-filter]")], wordsOf(input.value)];
    const matches = matching(rows, words);
    rows.forEach((row, place) => (row.hidden = !matches[place]));
    for (const section of document.querySelectorAll("[data-of]")) {
      section.hidden = document.getElementById(section.dataset.of)?.hidden;
    }
    const count = matches.filter(Boolean).length;
    const text = words.length ? `${count.toLocaleString("en")} of ${rows.length.toLocaleString("en")}` : "";
    const output = document.getElementById("matches");
    if (output.textContent !== text) output.textContent = text; // A screen reader reads each change.
    document.getElementById("unmatched")?.toggleAttribute("hidden", count > 0);
    input.hidden = !input.value && rows.length < 2 && input !== document.activeElement;
  }

  function readUrl() {
    input.value = new URLSearchParams(location.search).get("filter") ?? "";
    applyFilter();
  }

  input.addEventListener("input", () => {
    applyFilter();
    const url = new URL(location);
    if (input.value) url.searchParams.set("filter", input.value);
    else url.searchParams.delete("filter");
    // The frame of a notebook has no URL of its own.
    if (url.protocol !== "about:") history.replaceState(history.state, "", url.pathname + url.search + url.hash);
  });
  // A link to what the filter hides ends the filter.
  document.addEventListener("click", ({ target }) => {
    if (!document.getElementById(target.closest("a")?.hash.slice(1))?.closest("[hidden]")) return;
    input.value = "";
    input.dispatchEvent(new Event("input"));
  });
  document.addEventListener("refreshed", applyFilter);
  if (location.protocol !== "about:") addEventListener("popstate", readUrl);
  readUrl();
  requestAnimationFrame(() => setTimeout(() => (input.dataset.applied = ""))); // See page.css.
}
