// "Caption your own photo": what each control of section.html does. book.js loads this.

import { FOLDER } from "./model.js";
import { openPhoto } from "./photo.js";
import { startModel } from "./remote.js";
import { draw, element, light, part, showCaption } from "./view.js";

/** @type {import("./model.js").Description} */
const description = await (await fetch(new URL("model.json", FOLDER))).json();
const state = {
  grid: new Float32Array(),
  forced: /** @type {number[]} */ ([]),
  written: /** @type {number[]} */ ([]),
  place: 0,
};
/** @type {import("./model.js").Model | undefined} */
let model;
let queue = Promise.resolve();

/** @type {(text: string, kind?: "busy" | "done" | "fault") => void} */
function say(text, kind = "busy") {
  Object.assign(part("status"), { textContent: text, className: kind });
}

/** @param {() => Promise<void>} task Runs when the earlier ones have, and any fault is shown. */
function enqueue(task) {
  queue = queue.then(task).catch((error) => say(error.message, "fault"));
}

async function loadOnce() {
  if (model) return model;
  say("Downloading the model…");
  const bar = Object.assign(part("progress"), { hidden: false, value: 0 });
  model = await startModel(description, (value) => Object.assign(bar, { value })).finally(() => {
    bar.hidden = true;
  });
  return model;
}

async function write() {
  const { grid, forced } = state;
  const beam = await (await loadOnce()).caption({ grid, forced, beam: part("beam").valueAsNumber });
  state.written = beam[0].words.map(({ id }) => id);
  const { text, chosen } = showCaption(beam, description.words, state, force);
  say(`Caption: ${text}`, "done");
  return chosen;
}

/** @param {number[]} ids The words that the caption must begin with. */
function force(ids) {
  enqueue(async () => {
    state.forced = ids;
    (await write()).focus({ preventScroll: true }); // the button that had the focus has gone
  });
}

/** @param {() => Promise<File> | File} read */
function choose(read) {
  enqueue(async () => {
    const photo = await openPhoto(await read(), 2 * description.size);
    draw("photo", photo);
    light();
    Object.assign(part("result"), { hidden: false, className: "result waiting" });
    part("photo").scrollIntoView({ block: "nearest" });
    const loaded = await loadOnce();
    say("Looking at the photo…");
    Object.assign(state, { grid: await loaded.encode(photo), forced: [], place: 0 });
    await write();
    part("result").className = "result";
  });
}

/** @param {string} name */
function example(name) {
  const src = new URL(`examples/${name}`, FOLDER).href;
  const alt = `Caption the example: ${name.replace(/\.\w+$/, "").replaceAll("-", " ")}`;
  async function read() {
    const response = await fetch(src).catch(() => undefined);
    if (!response?.ok) throw new Error(`${name} could not be downloaded. Check your connection.`);
    return new File([await response.blob()], name);
  }
  return element("button", { onclick: () => choose(read) }, element("img", { src, alt }));
}

const box = /** @type {HTMLElement} */ (part("chooser").parentElement);
box.ondragover = (event) => {
  event.preventDefault();
  box.classList.add("over");
};
box.ondragleave = () => box.classList.remove("over");
box.ondrop = (event) => {
  event.preventDefault();
  box.classList.remove("over");
  const file = event.dataTransfer?.files[0];
  if (file) choose(() => file);
  else say("That is no file. Save the photo first, and then drop it here.", "fault");
};
part("choose").onclick = () => part("file").click();
part("file").onchange = () => {
  const file = part("file").files?.[0];
  part("file").value = ""; // so that the same file can be chosen again
  if (file) choose(() => file);
};
part("form").onsubmit = (event) => {
  event.preventDefault();
  const word = part("word").value.trim().toLowerCase();
  const id = word.startsWith("<") ? -1 : description.words.indexOf(word); // no marker is a word
  if (id < 0) return say(`The model does not know “${word}”. Try one common word.`, "fault");
  part("word").value = "";
  force([...state.written.slice(0, state.place), id]);
};
part("undo").onclick = () => force([]);
part("beam").oninput = () => part("width").replaceChildren(part("beam").value);
part("beam").onchange = () => enqueue(async () => void (await write()));

const bytes = ["fast", "encoder", "decoder"].map((name) => description.files[name].bytes);
part("size").textContent = `${Math.round(bytes.reduce((a, b) => a + b) / 1e6)} MB`;
part("beam").value = part("width").textContent = String(description.search.beam_size);
part("examples").replaceChildren(...description.examples.map(example));
part("unready").hidden = true;
part("chooser").hidden = false;
