// Keeps the inbox and the title's count fresh, says when a ticket has changed or arrived,
// and clears the page when the session locks. Every page works without it.
"use strict";

const pause = 1500;
const byId = (id) => document.getElementById(id);
const ticket = byId("ticket")?.dataset.id;

// What the browser keeps is, unlike a cookie, kept from the host's other ports. With storage
// turned off, the pages only forget more.
function recall(name) {
  try {
    return JSON.parse(localStorage.getItem(name));
  } catch {
    return null;
  }
}

function remember(name, value) {
  try {
    if (value) localStorage.setItem(name, JSON.stringify(value));
    else localStorage.removeItem(name);
  } catch {}
}

// patch changes only what differs, so focus, a selection and a click under way
// survive it. A row is known by its link.
function patch(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const key = (node) => (node.nodeName === "LI" ? node.firstChild.getAttribute("href") : node.id || node.nodeName);
  const spare = [...old.childNodes];
  const children = [...fresh.childNodes].map((child) => {
    const place = spare.findIndex((node) => key(node) === key(child));
    if (place < 0) return child;
    const [kept] = spare.splice(place, 1);
    patch(kept, child);
    return kept;
  });
  spare.forEach((node) => node.remove());
  children.forEach((child, i) => {
    if (old.childNodes[i] !== child) old.insertBefore(child, old.childNodes[i] ?? null);
  });
}

const inboxIn = (html) => new DOMParser().parseFromString(html, "text/html").getElementById("inbox");

// A finger leaves the row that it last touched hovered for good.
let touched = false;
for (const kind of ["pointerdown", "pointermove"]) addEventListener(kind, (event) => (touched = event.pointerType === "touch"));

// movesUnderPointer reports whether drawing the fresh inbox would put another row where the
// pointer is. The page then waits for it to leave, and only dims the rows that have gone.
function movesUnderPointer(inbox, fresh) {
  const hovered = !touched && inbox.querySelector("li:hover");
  const key = (row) => `${row.closest("section").id} ${row.firstChild.getAttribute("href")}`;
  const [rows, freshKeys] = [[...inbox.querySelectorAll("li")], [...fresh.querySelectorAll("li")].map(key)];
  const moves = rows.slice(0, rows.indexOf(hovered) + 1).some((row, i) => key(row) !== freshKeys[i]);
  rows.forEach((row) => row.classList.toggle("gone", moves && !freshKeys.includes(key(row))));
  return moves;
}

function refreshInbox(fresh) {
  const inbox = byId("inbox");
  if (movesUnderPointer(inbox, fresh)) return;
  if (fresh.dataset.title !== inbox.dataset.title) {
    byId("arrivals").textContent = fresh.querySelector("h2")?.textContent ?? "";
  }
  const focused = document.activeElement;
  patch(inbox, fresh);
  if (focused !== document.activeElement) {
    [...inbox.querySelectorAll("a")].find((link) => link.href === focused.href)?.focus({ preventScroll: true });
  }
}

const title = document.title.replace(/^\(\d+\+?\) /, "");
const notifying = () => window.Notification?.permission === "granted" && localStorage.getItem("notify") === "on";
// The links of the tickets that waited at the last look. A page's first look announces none.
let known;

// noteWaiting puts the count in the title, and announces tickets that have come to wait.
function noteWaiting(inbox) {
  document.title = inbox.dataset.count ? `(${inbox.dataset.count}) ${title}` : title;
  const rows = [...inbox.querySelectorAll("#mine li a")];
  const arrived = rows.filter((row) => known && !known.has(row.getAttribute("href")));
  known = new Set(rows.map((row) => row.getAttribute("href")));
  if (!arrived.length || !notifying()) return;
  const newest = arrived.at(-1);
  const link = newest.getAttribute("href");
  const others = arrived.length > 1 ? ` (and ${arrived.length - 1} more)` : "";
  // Some desktops read markup in a notification's body, and none in its title.
  const heading = `${newest.querySelector("b").textContent} asks: ${newest.querySelector(".what").textContent}`;
  // The tag makes one notification of those from several tabs.
  const notice = new Notification(heading, { body: `Waiting for your vote${others}`, tag: link });
  notice.onclick = () => {
    window.focus();
    location.href = link;
  };
}

function offerNotifications(button) {
  const show = () => {
    button.setAttribute("aria-pressed", notifying());
    button.textContent = notifying() ? "Notifying" : Notification.permission === "denied" ? "Notifications blocked" : "Notify me";
  };
  button.addEventListener("click", async () => {
    const wanted = !notifying() && (await Notification.requestPermission()) === "granted";
    localStorage.setItem("notify", wanted ? "on" : "off");
    show();
  });
  show();
  button.hidden = false;
}
if (byId("notify") && window.Notification) offerNotifications(byId("notify"));

async function lookAtInbox() {
  const response = await fetch("inbox-now");
  if (response.ok) noteWaiting(inboxIn(await response.text()));
}

// A ticket's page is never redrawn: nothing may move under a pointer there.
function noteChange({ state, stop }) {
  const changed = state !== byId("ticket").dataset.state;
  const words = byId("changed").querySelector("span");
  const news = stop ?? "This ticket has changed.";
  if (words.textContent !== news) words.textContent = news; // or a screen reader says it again
  byId("changed").hidden = !changed;
  document.querySelectorAll("button.yes").forEach((button) => (button.disabled = Boolean(stop)));
}

async function poll() {
  try {
    const response = await fetch(document.body.dataset.pulse);
    // Asked for again, the page says why it is locked, and how to come back to it.
    if (response.status === 403) return location.replace(ticket ? `ticket?id=${ticket}` : location.pathname + location.search);
    const answer = await response.text();
    byId("offline").hidden = response.ok;
    if (response.ok && byId("inbox")) {
      noteWaiting(inboxIn(answer));
      refreshInbox(inboxIn(answer));
    }
    if (response.ok && ticket) noteChange(JSON.parse(answer));
    if (response.ok && !byId("inbox")) await lookAtInbox();
  } catch {
    byId("offline").hidden = false;
  }
  setTimeout(poll, pause);
}
if (byId("inbox")) noteWaiting(byId("inbox"));
else lookAtInbox().catch(() => {}); // the first poll says so, if the server is gone
setTimeout(poll, pause);

// For follow.js: the sessions that this browser has had, newest first, and where it was.
const home = new URL(".", location.href).pathname;
const homes = recall("homes") ?? [];
if (homes[0] !== home) {
  const wanted = recall("resume");
  remember("homes", [home, ...homes].slice(0, 16));
  remember("resume", null);
  if (wanted && Date.now() < wanted.until) location.replace(`ticket?id=${encodeURIComponent(wanted.ticket)}`);
}
remember("ticket", ticket);
