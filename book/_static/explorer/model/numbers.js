// course_lib/decoding/numbers.py, which explains the rules.

/** @import {TextRules} from "../types.js" */
import { isLower } from "./sentences.js";

const NUMBER = /\p{Nd}+(?:[.,:]\p{Nd}+|\p{Zs}\p{Nd}{3}(?!\p{Nd}))*/gu;
const THOUSANDS_MARK = /[.,\p{Zs}](?=\p{Nd}{3}(?!\p{Nd}))/gu;

/** @type {(source: string, translation: string, rules: TextRules) => string[]} */
export function lostNumbers(source, translation, { numberWords }) {
  return onlyIn(source, translation).filter((number) => {
    const value = numberValue(number);
    const words = /^\d{1,3}$/.test(value) && numberWords[Number(value)];
    return !(
      words && RegExp(`(?<!\\p{Ll})(${words.join("|")})`, "u").test(translation.toLowerCase())
    );
  });
}

/** @type {(source: string, translation: string, rules: TextRules) => string} */
export function repairNumbers(source, translation, rules) {
  const strays = onlyIn(translation, source);
  const pairs = lostNumbers(source, translation, rules).flatMap((number) => {
    return strays.filter((stray) => resemble(number, stray)).map((stray) => ({ number, stray }));
  });
  return translation.replace(NUMBER, (found, start) => {
    const meant = pairs.filter(({ stray }) => stray === found).map(({ number }) => number);
    const isClear = meant.length === 1 && pairs.filter((it) => it.number === meant[0]).length === 1;
    if (!isClear || isLower(translation.charAt(start - 1))) return found;
    return [...meant[0]].map((mark) => rules.separators[mark] ?? mark).join("");
  });
}

/** @param {string} number */
function numberValue(number) {
  return number.replace(THOUSANDS_MARK, "").replace(/\P{Nd}/gu, ".");
}

/** @type {(text: string, other: string) => string[]} */
function onlyIn(text, other) {
  const theirs = (other.match(NUMBER) ?? []).flatMap((number) => [number, ...number.split(/\s/)]);
  /** @param {string} number */
  const isShared = (number) => theirs.some((each) => numberValue(each) === numberValue(number));
  return (text.match(NUMBER) ?? []).filter(
    (it) => !isShared(it) && !it.split(/\s/).every(isShared),
  );
}

/** @type {(number: string, other: string) => boolean} */
function resemble(number, other) {
  const digits = [number, other].map((each) => numberValue(each).replaceAll(".", ""));
  const [short, long] = digits.sort((a, b) => a.length - b.length);
  let matched = 0;
  for (const digit of long) if (digit === short[matched]) matched++;
  return 2 * short.length > long.length && matched === short.length;
}
