// A link within the page keeps the filter and the zoom, which are in the URL's query.
"use strict";

// Firefox may still hold the address that the link had before the query changed, and forgets it
// only if the attribute changes.
addEventListener("click", ({ target }) => {
  const link = target.closest("a[href^='#']");
  if (!link) return;
  const href = link.getAttribute("href");
  link.href = "";
  link.href = href;
});
