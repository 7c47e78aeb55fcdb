// Tells the server the browser's time zone, keeps a filter in step with its rows, and
// gives the search box a key. It follows live.js, and every page works without it.
"use strict";

// With no path, the cookie is kept to the session's own pages.
document.cookie = `kgov-zone=${Intl.DateTimeFormat().resolvedOptions().timeZone}; SameSite=Lax`;

for (const select of document.querySelectorAll("select[name=zone]")) {
  const offered = new Set([...select.options].map((option) => option.value));
  const others = Object.assign(document.createElement("optgroup"), { label: "Other zones" });
  others.append(...Intl.supportedValuesOf("timeZone").filter((zone) => !offered.has(zone)).map((zone) => new Option(zone)));
  select.append(others);
}

// Back can bring a page as it was left: with the next filter typed in, above the rows of its own.
addEventListener("pageshow", (event) => {
  if (event.persisted) document.querySelectorAll("form[role=search]").forEach((form) => form.reset());
});

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, textarea, select")) return;
  const box = [...document.querySelectorAll("input[name=q]")].findLast((input) => input.checkVisibility());
  if (!box || recall("no-keys")) return;
  event.preventDefault();
  box.focus();
  box.select();
});
