// The shipped model in LiteRT.js, as in hybridcap_utils/pretrained/shipped.py. It runs in worker.js.

import { squash } from "./photo.js";
import { beamSearch } from "./search.js";

/**
 * @typedef {object} Description What tools/browser.py writes in model.json.
 * @property {string} runtime
 * @property {Record<string, {path: string, bytes: number}>} files
 * @property {string[]} examples
 * @property {number} size
 * @property {number[]} mean
 * @property {number[]} deviation
 * @property {import("./search.js").Settings} search
 * @property {string[]} words
 *
 * @typedef {Record<string, Float32Array<ArrayBuffer>>} Arrays
 * @typedef {Awaited<ReturnType<typeof loadModel>>} Model
 */

export const FOLDER = new URL("../../captioner/", import.meta.url);

/**
 * @param {{path: string, bytes: number}} file
 * @param {(bytes: number) => void} arrived
 */
async function download({ path, bytes }, arrived) {
  const response = await fetch(new URL(path, FOLDER));
  if (!response.ok || !response.body) throw new Error(`${path}: status ${response.status}`);
  const counter = new TransformStream({
    transform(chunk, output) {
      arrived(chunk.length);
      output.enqueue(chunk);
    },
  });
  const content = await new Response(response.body.pipeThrough(counter)).arrayBuffer();
  if (content.byteLength !== bytes) throw new Error(`${path} is not whole`);
  return new Uint8Array(content);
}

/**
 * @param {Description} description
 * @param {(share: number) => void} progress Is told how much has been downloaded.
 */
export async function loadModel(description, progress) {
  /** @type {typeof import("@litertjs/core")} */
  const litert = await import(new URL(description.runtime, FOLDER).href);
  const engine = (await litert.supportsFeature("relaxedSimd")) ? "fast" : "compatible";
  const files = [engine, "encoder", "start", "step"].map((name) => description.files[name]);
  const total = files.reduce((sum, { bytes }) => sum + bytes, 0);
  let done = 0;
  const [wasmBinary, ...contents] = await Promise.all(
    files.map((file) =>
      download(file, (bytes) => {
        done += bytes;
        progress(done / total);
      }),
    ),
  );
  // The runtime takes its WebAssembly from here, and would log its notes as errors.
  Object.assign(self, { Module: { wasmBinary, printErr: console.debug } });
  await litert.loadLiteRt(new URL(files[0].path.replace(/wasm$/, "js"), FOLDER).href);
  const [encoder, start, step] = await Promise.all(
    contents.map((content) => litert.loadAndCompile(content, { accelerator: "wasm" })),
  );

  /**
   * @param {import("@litertjs/core").CompiledModel} network
   * @param {Record<string, Float32Array<ArrayBuffer> | Int32Array<ArrayBuffer>>} arrays
   */
  async function run(network, arrays) {
    const inputs = Object.fromEntries(
      network
        .getInputDetails()
        .map(({ name, shape }) => [name, new litert.Tensor(arrays[name], shape)]),
    );
    const outputs = await network.run(inputs);
    const copies = Object.entries(outputs).map(([name, tensor]) => [name, tensor.toTypedArray()]);
    for (const tensor of [...Object.values(inputs), ...Object.values(outputs)]) tensor.delete();
    return /** @type {Arrays} */ (Object.fromEntries(copies));
  }

  /**
   * The file of `step` takes a fixed number of rows, so a wider beam goes through it in parts.
   * @param {Arrays} memory
   * @param {Parameters<import("./search.js").Step>[0]} rows
   */
  async function stepAll(memory, rows) {
    const outputs = [];
    const length = description.search.beam_size;
    for (let first = 0; first < rows.length; first += length) {
      const part = Array.from({ length }, (_, row) => rows[first + row] ?? rows[first]);
      const after = await run(step, {
        ...memory,
        hidden: new Float32Array(part.flatMap(({ state }) => [...state.hidden])),
        cell: new Float32Array(part.flatMap(({ state }) => [...state.cell])),
        words: new Int32Array(part.map(({ word }) => word)),
      });
      for (let row = 0; row < length; row++) {
        const [logits, attention, hidden, cell] = ["logits", "attention", "hidden", "cell"]
          .map((name) => after[name])
          .map((all) => all.slice((row * all.length) / length, ((row + 1) * all.length) / length));
        outputs.push({ logits, attention, hidden, cell });
      }
    }
    return outputs;
  }

  return {
    /** @param {ImageData} photo Gives its grid of features: [regions, channels]. */
    async encode(photo) {
      const { size, mean, deviation } = description;
      const pixels = Float32Array.from(
        squash(photo, size),
        (value, place) => (value / 255 - mean[place % 3]) / deviation[place % 3],
      );
      return (await run(encoder, { pixels })).features;
    },

    /** @param {{grid: Float32Array<ArrayBuffer>, beam: number, forced: number[]}} request */
    async caption({ grid, beam, forced }) {
      const { hidden, cell, ...memory } = await run(start, { grid });
      const settings = { ...description.search, beam_size: beam };
      return beamSearch((rows) => stepAll(memory, rows), { hidden, cell }, settings, forced);
    },
  };
}
