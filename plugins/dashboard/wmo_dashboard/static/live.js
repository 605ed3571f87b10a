// Keep the page current without a reload, and without moving the reader's focus or place.
let tag = null;

function swap(html) {
  const fresh = new DOMParser().parseFromString(html, "text/html").querySelector("main");
  const old = document.querySelector("main");
  old.querySelectorAll("details[id]").forEach((details) => {
    const twin = fresh.querySelector(`#${CSS.escape(details.id)}`);
    if (twin) twin.open = details.open;
  });
  if (fresh.isEqualNode(old)) return;
  const stops = (main) => [...main.querySelectorAll("a, summary, [tabindex]")];
  const name = (stop) => stop.getAttribute("href") ?? stop.getAttribute("aria-label") ?? stop.textContent;
  const focused = document.activeElement;
  const alike = (main) => stops(main).filter((stop) => name(stop) === name(focused));
  const place = alike(old).indexOf(focused);
  const scrolls = [...old.querySelectorAll(".scroll")].map((box) => [box.scrollLeft, box.scrollTop]);
  old.replaceWith(fresh);
  fresh.querySelectorAll(".scroll").forEach((box, n) => box.scrollTo(...(scrolls[n] ?? [0, 0])));
  alike(fresh)[place]?.focus({ preventScroll: true });
}

const FIELDS = "input, textarea, select";

function isEdited(field) {
  if (field.type === "checkbox" || field.type === "radio") return field.checked !== field.defaultChecked;
  if (!field.options) return field.value !== field.defaultValue;
  const first = [...field.options].findIndex((option) => option.defaultSelected);
  return field.selectedIndex !== Math.max(first, 0);
}

// What the reader would lose if the page were replaced now, or "" if nothing.
function holdUp() {
  const fields = [...document.querySelector("main").querySelectorAll(FIELDS)];
  if (fields.includes(document.activeElement) || fields.some(isEdited)) return "a field is being edited";
  return getSelection().isCollapsed ? "" : "text is selected";
}

function isStill() {
  return document.querySelector("main[data-still], body[data-still], main [data-still]") !== null;
}

async function refresh() {
  const began = performance.now();
  if (!document.hidden && !isStill()) {
    try {
      const reply = await fetch(location.href, { headers: tag ? { "If-None-Match": tag } : {} });
      const html = reply.ok ? await reply.text() : null;
      // Asked after the wait, since the reader may have begun to type or select during it.
      const reason = holdUp();
      if (html !== null && !reason && !isStill()) {
        tag = reply.headers.get("ETag");
        swap(html);
      }
      const paused = document.querySelector("#paused");
      paused.textContent = reason && `Updates are paused while ${reason}.`;
      paused.hidden = !reason;
      document.querySelector("#offline").hidden = true;
    } catch {
      document.querySelector("#offline").hidden = false;
    }
  }
  // A large run is asked for less often, so that watching it does not slow it.
  setTimeout(refresh, Math.max(1500, 10 * (performance.now() - began)));
}

setTimeout(refresh, 1500);
