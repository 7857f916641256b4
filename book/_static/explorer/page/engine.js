// Loads the model when it is first needed, and passes questions to the worker that runs it.

/** @import {Question, Reply} from "../types.js" */

const FOLDER = /** @type {HTMLScriptElement} */ (document.currentScript).src;

/**
 * A page on file:// may not fetch, but it may run scripts. Each of ours leaves its text on its tag.
 * @type {(file: string) => Promise<string>}
 */
function fetchText(file) {
  /** @type {HTMLScriptElement & {payload?: string}} */
  const script = document.createElement("script");
  return new Promise((resolve, reject) => {
    script.onload = script.onerror = () => {
      script.remove();
      if (script.payload) resolve(script.payload);
      else reject(new Error(`${file.split("?")[0]} did not arrive whole`));
    };
    script.src = new URL(file, FOLDER).href;
    document.head.append(script);
  });
}

export class Engine {
  /**
   * @param {string[]} files
   * @param {(share: number) => void} onProgress
   */
  constructor(files, onProgress) {
    this.files = files;
    this.onProgress = onProgress;
    /** @type {Worker | undefined} */
    this.worker = undefined;
    /** @type {Promise<unknown>} */
    this.queue = Promise.resolve();
    this.asked = 0;
    this.started = false; // whether the model is loading or has loaded
  }

  /**
   * Questions wait their turn. One that a newer question has overtaken gets no reply.
   * @type {(question: Question) => Promise<Reply | undefined>}
   */
  ask(question) {
    const number = ++this.asked;
    const turn = this.queue.then(async () => {
      if (number === this.asked) this.worker ??= await this.load();
      const reply = number === this.asked ? await this.send(question) : undefined;
      return number === this.asked ? reply : undefined;
    });
    this.queue = turn.catch(() => {
      this.worker?.terminate();
      this.worker = undefined; // the next question starts afresh
      this.started = false;
    });
    return turn;
  }

  async load() {
    this.started = true;
    const texts = [];
    for (const file of this.files) {
      this.onProgress(texts.length / this.files.length);
      texts.push(await fetchText(file));
    }
    const [code, ...weights] = texts;
    const worker = new Worker(URL.createObjectURL(new Blob([code], { type: "text/javascript" })));
    for (const part of weights) worker.postMessage(part);
    return worker;
  }

  /** @type {(question: Question) => Promise<Reply>} */
  send(question) {
    const worker = /** @type {Worker} */ (this.worker);
    return new Promise((resolve, reject) => {
      worker.onmessage = (event) => resolve(event.data);
      worker.onerror = (event) => reject(new Error(event.message || "the browser stopped it"));
      worker.postMessage(question);
    });
  }
}
