// The part of the page that belongs to a hold: its present field, its record, and the live video.

const REDRAW_MS = 5000;
const FRAME_MS = 60;

const $ = (id) => document.getElementById(id);
let wanted;
let drawn;
let drawnAt = -Infinity;
let drawing = false;
let filming = false;

export const holdIsBusy = () => drawing;

export function showHold(hold, theme, ended, onIdle) {
  $("hold").hidden = !hold;
  if (!hold) return;
  wanted = { ...hold, ended, look: `${hold.revision}/${theme}`, theme };
  // A hold that does not calibrate has no experiments to step through.
  document.body.classList.toggle("uncalibrated", !hold.calibrates);
  fill($("hold-warnings"), hold.warnings.map((text) => [text]), $("hold-warning"));
  fill($("hold-tiles"), hold.tiles, $("hold-tile"));
  $("video").hidden = !hold.video;
  $("record").hidden = hold.video || !hold.revision;
  if (hold.video) film();
  else if (hold.revision) draw(onIdle);
}

function fill(list, rows, template) {
  while (list.children.length > rows.length) list.lastElementChild.remove();
  rows.forEach((texts, index) => {
    const fresh = () => list.appendChild(template.content.firstElementChild.cloneNode(true));
    (list.children[index] ?? fresh()).querySelectorAll("[data-text]").forEach((element, place) => {
      if (element.textContent !== texts[place]) element.textContent = texts[place];
    });
  });
}

async function draw(onIdle) {
  const { look, theme, ended } = wanted;
  const soon = performance.now() < drawnAt + REDRAW_MS && drawn?.endsWith(theme);
  if (drawing || drawn === look || (!ended && (soon || document.hidden))) return;
  drawing = true;
  await load($("record").querySelector("img"), `hold/${theme}/field.png`);
  [drawn, drawnAt, drawing] = [look, performance.now(), false];
  if (wanted.ended) draw(onIdle);
  onIdle();
}

async function film() {
  if (filming) return;
  filming = true;
  while (wanted.video && !wanted.ended) {
    const fresh = !document.hidden && (await load($("video").querySelector("img"), "hold/view.png"));
    $("video").classList.toggle("stale", !fresh);
    await new Promise((resume) => setTimeout(resume, FRAME_MS));
  }
  $("video").classList.add("stale");
  filming = false;
}

async function load(image, address) {
  try {
    const response = await fetch(address);
    if (response.status !== 200) return false;
    const previous = image.src;
    image.src = URL.createObjectURL(await response.blob());
    await image.decode();
    URL.revokeObjectURL(previous);
    image.hidden = false;
    return true;
  } catch {
    return false; // The page's header says if the link is lost.
  }
}
