// The pages are complete without this. It adds the filter, the live update and the buttons.
"use strict";

const filter = document.getElementById("filter");
const offline = document.getElementById("offline");
const unfolded = new Map(); // What the reader opened or closed, by id.
let heard = new Date();

function applyFilter() {
  if (!filter) return;
  const words = filter.value.toLowerCase().split(/\s+/);
  for (const run of document.querySelectorAll("[data-filter]")) {
    const text = run.dataset.filter.toLowerCase();
    run.hidden = !words.every((word) => text.includes(word));
  }
  filter.hidden = !filter.value && document.querySelectorAll("tr[data-filter]").length < 2;
}

function show(page) {
  document.title = page.title;
  if (getSelection().toString()) return; // The reader is copying something.
  const main = document.querySelector("main");
  const stops = () => [...document.querySelectorAll("main a, main summary, main button")];
  const focused = stops().indexOf(document.activeElement);
  main.replaceChildren(...page.querySelector("main").children);
  for (const [id, open] of unfolded) document.getElementById(id)?.toggleAttribute("open", open);
  applyFilter();
  showButtons();
  stops()[focused]?.focus({ preventScroll: true });
  document.dispatchEvent(new Event("refreshed"));
}

// The token comes after the # of a link, which no server or proxy sees. It stays with this tab.
function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) {
    sessionStorage.setItem("token", token);
    history.replaceState(null, "", location.pathname + location.search);
  }
  showButtons();
}

function showButtons() {
  const locked = document.getElementById("locked");
  if (!locked) return;
  locked.hidden = Boolean(document.querySelector("[data-unlocked]") || sessionStorage.token);
  for (const button of document.querySelectorAll("[data-path]")) button.hidden = !locked.hidden;
}

async function press({ dataset: { method, path, body } }) {
  const headers = { "Content-Type": "application/json", "X-Runvitals": "1" };
  if (!document.querySelector("[data-unlocked]")) headers.Authorization = `Bearer ${sessionStorage.token}`;
  const refused = document.getElementById("refused");
  try {
    const url = new URL(path, location.origin + location.pathname);
    const reply = await fetch(url, { method, headers, body, signal: AbortSignal.timeout(10000) });
    if (reply.status === 401) sessionStorage.removeItem("token");
    if (!reply.ok) throw new Error(await reply.text());
    refused.hidden = true;
  } catch (error) {
    refused.textContent = `That was not done: ${error.message}`;
    refused.hidden = false;
  }
  await refresh();
}

async function refresh() {
  if (!document.hidden) {
    try {
      const url = location.origin + location.pathname + location.search;
      const reply = await fetch(url, { signal: AbortSignal.timeout(10000) });
      const page = new DOMParser().parseFromString(await reply.text(), "text/html");
      if (!("live" in page.body.dataset)) throw new Error("a refusal, or a proxy's own page");
      show(page);
      heard = new Date();
      offline.hidden = true;
    } catch {
      offline.textContent = `The daemon does not answer. This is how things stood at ${heard.toLocaleTimeString()}.`;
      offline.hidden = false;
    }
  }
}

async function update() {
  const began = performance.now();
  await refresh();
  // A page that is slow to make is asked for less often.
  setTimeout(update, Math.min(Math.max(2000, 10 * (performance.now() - began)), 15000));
}

document.addEventListener("click", (event) => {
  const details = event.target.closest("summary")?.parentElement;
  if (details) unfolded.set(details.id, !details.open);
  const button = event.target.closest("[data-path]");
  if (button) press(button);
});
filter?.addEventListener("input", applyFilter);
applyFilter();
if ("live" in document.body.dataset) {
  takeToken();
  addEventListener("hashchange", takeToken);
  setTimeout(update, 2000);
}
