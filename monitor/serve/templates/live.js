// Keeps a page of the daemon up to date, and says when it cannot. Sends `refreshed` each time.
"use strict";

const isLive = "live" in document.body.dataset;
const live = { asked: 0, shown: 0, heardAt: new Date(), title: document.title, took: 0, heldUntil: 0 };

// Unlike a cookie, what is stored goes to no other port. A proxy may have a daemon at each path.
const KEY_ITEM = `runvitals ${location.pathname.replace(/[^/]*$/, "")}`;

// With this header, a refusal opens no password dialog, behind which the request would hang.
function askDaemon(path, options = {}) {
  const headers = { ...options.headers, "X-Runvitals": storedKey() ?? "1" };
  // `location.href` may hold a password, which `fetch` does not take.
  const url = new URL(path, location.origin + location.pathname);
  return fetch(url, { ...options, headers, signal: AbortSignal.timeout(10000) });
}

function storedKey() {
  try {
    return localStorage.getItem(KEY_ITEM);
  } catch {
    return null; // The browser forbids storage, and the page still updates.
  }
}

// Gives the page as it now is, or else why not.
async function fetchPage() {
  try {
    const reply = await askDaemon(location.search);
    if (reply.status === 401) return { fault: "The daemon refuses this browser's token.", refused: true };
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    if ("live" in page.body.dataset) return { page };
    return { fault: `The daemon, or a proxy before it, answers with HTTP ${reply.status} and no page.` };
  } catch {
    return { fault: "The daemon does not answer." };
  }
}

async function refresh() {
  const [number, began] = [++live.asked, performance.now()];
  const { page, fault, refused } = await fetchPage();
  live.took = performance.now() - began;
  while (performance.now() < live.heldUntil) await new Promise((go) => setTimeout(go, 50));
  if (number < live.shown) return; // A later answer has overtaken it.
  live.shown = number;
  if (page) {
    Object.assign(live, { heardAt: new Date(), title: page.title });
    const focused = document.activeElement;
    showLocalTimes(page);
    holdPlaces(page);
    holdButton(() => patch(document.querySelector("main"), page.querySelector("main")));
    if (focused !== document.activeElement) focused?.focus({ preventScroll: true });
    document.dispatchEvent(new Event("refreshed"));
  }
  const banner = document.getElementById("offline");
  const today = live.heardAt.toDateString() === new Date().toDateString();
  const text = `${fault} This is how things stood at ${live.heardAt[today ? "toLocaleTimeString" : "toLocaleString"]()}.`;
  if (fault && banner.firstChild.textContent !== text) banner.firstChild.textContent = text;
  banner.hidden = !fault;
  document.getElementById("sign-in").hidden = !refused;
  document.title = fault ? `Out of date: ${live.title}` : live.title;
}

async function keepRefreshing() {
  try {
    if (!document.hidden) await refresh();
  } finally {
    // A page that is slow to make is asked for less often.
    setTimeout(keepRefreshing, Math.min(Math.max(2000, 10 * live.took), 15000));
  }
}

if (isLive) {
  // Nothing moves in the middle of a click. The wait is bounded, as a release can be missed.
  for (const [type, wait] of [["pointerdown", 3000], ["pointerup", 100], ["pointercancel", 0]]) {
    addEventListener(type, () => (live.heldUntil = performance.now() + wait), true);
  }
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
  document.getElementById("sign-in").addEventListener("click", () => location.reload());
  setTimeout(keepRefreshing, 2000);
}
