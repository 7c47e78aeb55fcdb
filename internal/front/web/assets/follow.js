// On a page that lets nobody in: goes on into the session that this browser has, if it has
// one. Otherwise it notes the ticket that was wanted, for the next link to lead to.
"use strict";

{
  const recall = (name) => JSON.parse(localStorage.getItem(name));
  const homes = (recall("homes") ?? []).filter((home) => /^\/\w+\/$/.test(home));
  const named = location.pathname.endsWith("/ticket") && new URLSearchParams(location.search).get("id");
  const ticket = [named, recall("ticket")].find((id) => /^[\w-]{1,64}$/.test(id || ""));

  const own = document.getElementById("own");
  const foreign = own && !homes.some((home) => home.startsWith(`/${own.dataset.tag}`));
  if (own && !foreign) [own.hidden, document.getElementById("foreign").hidden] = [false, true];

  if (ticket) {
    const resume = document.getElementById("resume");
    localStorage.setItem("resume", JSON.stringify({ ticket, until: Date.now() + 12 * 3600_000 }));
    resume.querySelector("b").textContent = ticket.slice(-8);
    resume.querySelector("span").hidden = !Object.keys(recall("comments") ?? {}).some((name) => name.endsWith(ticket));
    resume.hidden = false;
  }

  // A link that someone else has used is worth stopping at, even with a session.
  if (homes.length && !foreign) {
    fetch(`${homes[0]}pulse`).then((response) => {
      if (!response.ok) return;
      localStorage.removeItem("resume");
      location.replace(homes[0] + (ticket ? `ticket?id=${ticket}` : "inbox"));
    });
  }
}
