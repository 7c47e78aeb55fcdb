// Keys for going through the queue. None of them votes: a and r only move the focus to a
// button, and any key but Enter then takes it away again. It follows live.js.
"use strict";

{
  const help = byId("keys");
  if (help) {
    const box = help.querySelector("input");
    box.checked = !recall("no-keys");
    box.addEventListener("change", () => remember("no-keys", !box.checked));
    help.hidden = false;
  }

  // The button that a key has moved the focus to.
  let aimed;
  function aim(selector) {
    aimed = document.querySelector(selector);
    aimed?.focus({ focusVisible: true });
  }

  function step(by) {
    const rows = [...document.querySelectorAll(".rows a, .list .what")];
    rows[Math.max(0, rows.indexOf(document.activeElement) + by)]?.focus();
  }

  const actions = {
    a: () => aim(".ballot .approve, .signing .approve"),
    r: () => aim(".ballot .reject"),
    c: () => byId("comment")?.focus(),
    n: () => byId("onward")?.click(),
    i: () => byId("to-inbox")?.click(),
    j: () => step(1),
    k: () => step(-1),
  };

  // A letter that closely follows others is part of a word that was meant for the comment.
  // Keys that only move about may follow each other, but "ja" and "na" are words too.
  let [typed, pressed] = [-Infinity, -Infinity];
  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape" && event.target === byId("comment")) {
      pressed = -Infinity;
      return event.target.blur();
    }
    if (event.target.matches("textarea, select, input:not([type=checkbox])") || event.key === "Enter") return;
    const wasAimed = aimed && aimed === document.activeElement;
    if (wasAimed && !["Tab", "Shift"].includes(event.key)) aimed.blur();
    if (event.key.length > 1 || event.ctrlKey || event.metaKey || event.altKey) return;
    const action = actions[event.key];
    const inWord = event.timeStamp - ("ar".includes(event.key) ? pressed : typed) < 1000;
    pressed = event.timeStamp;
    if (!action || wasAimed || inWord) {
      typed = event.timeStamp;
    } else if (!recall("no-keys") && !(event.repeat && !"jk".includes(event.key))) {
      event.preventDefault();
      action();
    }
  });
}
