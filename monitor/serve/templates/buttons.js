// The buttons that acknowledge and mute, and the token that unlocks them.
"use strict";

if (isLive) {
  const hasPassword = () => Boolean(document.querySelector("[data-unlocked]"));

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
    locked.hidden = hasPassword() || Boolean(sessionStorage.token);
    for (const button of document.querySelectorAll("[data-path]")) button.hidden = !locked.hidden;
  }

  // Gives the reason if it was not done.
  async function send({ method, path, body }) {
    const headers = { "Content-Type": "application/json" };
    if (!hasPassword()) headers.Authorization = `Bearer ${sessionStorage.token}`;
    try {
      const reply = await askDaemon(path, { method, headers, body });
      if (reply.status !== 401) return reply.ok ? "" : (await reply.text()) || `HTTP ${reply.status}`;
      sessionStorage.removeItem("token");
      return `the daemon refuses this browser's token. ${hasPassword() ? "Sign in again." : "Open the link that “runvitals status” prints."}`;
    } catch {
      return "the daemon does not answer.";
    }
  }

  document.addEventListener("click", async ({ target }) => {
    const button = target.closest("[data-path]");
    if (!button) return;
    const why = await send(button.dataset);
    Object.assign(document.getElementById("refused"), { textContent: `That was not done: ${why}`, hidden: !why });
    await refresh();
  });
  document.addEventListener("refreshed", showButtons);
  addEventListener("hashchange", takeToken);
  takeToken();
}
