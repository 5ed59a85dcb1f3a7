// Users' text only ever becomes text nodes: nothing on this page is built from HTML strings.

export const byId = (id) => document.getElementById(id);
export const whole = (number) => number.toLocaleString("en");
export const count = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
export const percent = (share) => (share === null ? "-" : `${Math.round(share * 100)}%`);
export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// `key` lets the keyboard's focus return to the button after a redraw.
export function button(key, pressed, properties, ...children) {
  const made = element("button", { type: "button", ...properties }, ...children);
  made.dataset.key = key;
  made.setAttribute("aria-pressed", pressed);
  return made;
}

export function clock(seconds) {
  const options = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
  return new Date(seconds * 1000).toLocaleTimeString([], options);
}
