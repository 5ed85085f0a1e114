// The buttons that acknowledge and mute, their undo, and the link that unlocks them.
"use strict";

if (isLive) {
  const [refused, done] = ["refused", "done"].map((id) => document.getElementById(id));
  const NO_ANSWER = "the daemon does not answer.";
  const LOCKED = "the daemon refuses this browser's token. Sign in again, or open the link that “runvitals status” prints.";
  let [pressed, failure, undoing, undoTimer] = [{}, {}, null, 0];

  // `isOver` says after each update whether the cause has gone.
  function fail(why, isOver) {
    failure = { isOver };
    refused.firstChild.textContent = `That was not done: ${why}`;
    refused.hidden = false;
  }

  // Gives the daemon's answer, if it was done.
  async function send({ method, path, body }, headers = {}) {
    refused.hidden = done.hidden = true;
    try {
      const reply = await askDaemon(path, { method, body, headers: { ...headers, "Content-Type": "application/json" } });
      if (reply.ok) return await reply.json();
      if (reply.status === 401) fail(LOCKED, () => document.querySelector("[data-unlocked]"));
      else if (reply.status > 500) fail(NO_ANSWER, () => true); // A proxy says so.
      else fail((await reply.text()) || `HTTP ${reply.status}`, () => !document.querySelector(`[data-path="${path}"]`));
    } catch {
      fail(NO_ANSWER, () => true);
    }
  }

  // The token comes after the # of a link, which no server or proxy sees. Only a key is kept: see access.py.
  async function unlock() {
    const token = new URLSearchParams(location.hash.slice(1)).get("token");
    if (token) {
      history.replaceState(null, "", location.pathname + location.search);
      const answer = await send({ method: "POST", path: "unlock" }, { Authorization: `Bearer ${token}` });
      if (answer) localStorage.setItem(KEY_ITEM, answer.key);
    }
    if (storedKey() && document.getElementById("locked")) await refresh();
  }

  // The second half of a double click or a double tap, whatever has come under it.
  function isRepeat({ detail, clientX: x, clientY: y, timeStamp: at }) {
    const before = pressed;
    pressed = { x, y, at };
    return detail > 1 || (detail > 0 && at - before.at < 600 && Math.hypot(x - before.x, y - before.y) < 12);
  }

  function offerUndo({ done: words, undo }) {
    undoing = JSON.parse(undo);
    done.firstChild.textContent = words;
    done.hidden = false;
    clearTimeout(undoTimer);
    undoTimer = setTimeout(() => (done.hidden = true), 60000);
  }

  document.addEventListener("click", async (event) => {
    const button = event.target.closest("[data-path], #undo, [data-dismiss]");
    if (!button || isRepeat(event) || button.closest("[aria-disabled=true]")) return;
    if ("dismiss" in button.dataset) return void (button.parentElement.hidden = true);
    if (top !== self) return fail("this page is in a frame. Open it in a tab of its own.", () => false); // Its parent could lead the click.
    button.focus({ preventScroll: true }); // Safari does not, and steady.js goes by the focus.
    const request = button.id === "undo" ? undoing : { ...button.dataset };
    if ((await send(request)) && request.undo) offerUndo(request);
    await refresh();
  });
  document.addEventListener("refreshed", () => (refused.hidden ||= Boolean(failure.isOver())));
  addEventListener("hashchange", unlock);
  addEventListener("DOMContentLoaded", unlock);
}
