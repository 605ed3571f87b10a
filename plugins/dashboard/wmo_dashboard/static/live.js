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

async function refresh() {
  const began = performance.now();
  if (!document.hidden && getSelection().isCollapsed) {
    try {
      const reply = await fetch(location.href, { headers: tag ? { "If-None-Match": tag } : {} });
      if (reply.ok) {
        tag = reply.headers.get("ETag");
        swap(await reply.text());
      }
      document.querySelector("#offline").hidden = true;
    } catch {
      document.querySelector("#offline").hidden = false;
    }
  }
  // A large run is asked for less often, so that watching it does not slow it.
  setTimeout(refresh, Math.max(1500, 10 * (performance.now() - began)));
}

setTimeout(refresh, 1500);
