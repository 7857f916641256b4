// The switchboard. A switch has the name of its block in the library, and a head adds its number.

/** @import {Config, Panel} from "../types.js" */
/** @import {Dictionary} from "./words.js" */
import { box, button, html, span } from "./dom.js";
import { versions } from "./translation.js";

/** @type {(name: string, text: string, label: string) => HTMLElement} */
function toggle(name, text, label) {
  const input = html("input", { type: "checkbox", name, checked: "", "aria-label": label });
  input.autocomplete = "off"; // or Back would bring back switches that are off, out of sight
  return html("label", { class: "choice", title: label }, input, text);
}

/** @type {(config: Config, stack: "encoder" | "decoder") => HTMLElement} */
function stackOfSwitches(config, stack) {
  const blocks = {
    self_attention: "self",
    ...(stack === "decoder" && { cross_attention: "cross" }),
  };
  const layers = Array.from({ length: config[`${stack}_layers`] }, (_, layer) => {
    const [path, place] = [`${stack}.layers.${layer}`, `${stack} layer ${layer}`];
    const groups = Object.entries(blocks).map(([block, kind]) => {
      const heads = Array.from({ length: config.heads }, (_, head) => {
        const label = `${place}, ${kind}-attention head ${head}`;
        return toggle(`${path}.${block}.${head}`, String(head), label);
      });
      return box("group", span("meaning", `${kind}-attention`), ...heads);
    });
    const network = toggle(`${path}.feed_forward`, "FFN", `${place}, FFN`);
    return box("layer", span("caption", `Layer ${layer}`), ...groups, network);
  });
  const [side, language] = stack === "encoder" ? ["source", "English"] : ["target", "German"];
  const positions = toggle(`${side}_positions`, `${language} positions`, `${language} positions`);
  return html("fieldset", { class: stack }, html("legend", {}, stack), positions, ...layers);
}

/**
 * @param {Config} config
 * @param {() => void} onChange
 */
export function switchboard(config, onChange) {
  const scale = box("controls", toggle("scale", "Scale, in every head", "Scale, in every head"));
  const stacks = [stackOfSwitches(config, "encoder"), stackOfSwitches(config, "decoder")];
  const element = box("switchboard", ...stacks, scale);
  element.addEventListener("change", onChange);
  const inputs = [...element.querySelectorAll("input")];

  /** @param {string[]} parts Everything within these goes off, and everything else on. */
  function set(parts) {
    for (const input of inputs) {
      input.checked = !parts.some((part) => `${input.name}.`.startsWith(`${part}.`));
    }
  }

  function reset() {
    set([]);
    onChange();
  }

  const off = () => inputs.filter((input) => !input.checked).map((input) => input.name);
  scale.append(button("Switch everything back on", reset));
  return { element, set, off };
}

/** @type {(board: HTMLElement, dictionary: Dictionary) => Panel} */
export function switchesPanel(board, dictionary) {
  const label = { role: "group", "aria-label": "Translation", tabindex: 0 }; // it may scroll
  const outcome = html("div", { class: "versions outcome", "aria-live": "polite", ...label });
  return {
    parts: [board, outcome],
    show: (answer) => outcome.replaceChildren(...versions(answer, dictionary)),
  };
}
