// A card for each tensor: a picture, a ranking, or a map of its values. Names come from files that
// anyone may have written, so they only ever become text nodes.

import { numbersOf, planesOf, summarize, toImage } from "./pictures.js";

/** @typedef {import("pumice").Tensor} Tensor */

const RANKED = 5;
const MOST_MAP_SIDE = 512;
const HEAT = [
    [24, 18, 52],
    [120, 36, 96],
    [214, 84, 42],
    [250, 200, 100],
    [255, 250, 225],
];

/** @param {string} tag @param {string} className @param {...(Node | string)} children */
export function element(tag, className, ...children) {
    const node = Object.assign(document.createElement(tag), { className });
    node.append(...children);
    return node;
}

/** @param {number} number */
const brief = (number) => String(Number(number.toPrecision(4)));

/** @param {ImageData} image @param {string} [className] */
export function draw(image, className = image.width < 400 ? "coarse" : "") {
    const { width, height } = image;
    const canvas = Object.assign(document.createElement("canvas"), { width, height, className });
    canvas.getContext("2d")?.putImageData(image, 0, 0);
    return canvas;
}

/** @param {string} role @param {string} name @param {Tensor} tensor @param {...Node} content */
export function card(role, name, { dtype, shape }, ...content) {
    const layout = element("span", "layout", `${dtype} ${shape.join(" × ")}`);
    const caption = [element("span", "caption", role), element("strong", "name", name), layout];
    return element("figure", role.toLowerCase(), element("figcaption", "", ...caption), ...content);
}

/** @param {Tensor} tensor @param {string[]} labels */
function ranking(tensor, labels) {
    const scores = numbersOf(tensor);
    const { least, most } = summarize(scores);
    const areShares = least >= 0 && most <= 1;
    // Integers have a scale that the file does not tell, so a softmax would mean nothing.
    const raw = !tensor.dtype.includes("float");
    const weights = scores.map((score) => (areShares ? score : Math.exp(score - most)));
    const total = areShares ? 1 : weights.reduce((sum, weight) => sum + weight, 0);
    const best = [...scores.keys()].sort((a, b) => scores[b] - scores[a]).slice(0, RANKED);
    const rows = best.map((index) => {
        const share = raw ? (scores[index] - least) / (most - least) : weights[index] / total;
        const bar = element("div", "bar");
        bar.style.width = `${100 * share}%`;
        const figure = raw ? brief(scores[index]) : `${(100 * share).toFixed(1)}%`;
        const label = element("span", "label", labels[index] || `Class ${index}`);
        return element("li", "", label, element("span", "", figure), bar);
    });
    const softmax = raw || areShares ? "" : ", after a softmax";
    const note = `The best ${best.length} of ${scores.length}${softmax}.`;
    return [element("ol", "ranking", ...rows), element("p", "", note)];
}

/**
 * The greatest value at each place of a feature map, or else the tensor as a matrix.
 *
 * @param {Float32Array} numbers
 * @param {number[]} dims
 */
function heatMap(numbers, dims) {
    const last = dims.length === 3 && dims[2] < dims[1] / 2 && dims[2] < dims[0] / 2;
    const [rows = 1, columns = 1] = last ? dims : [1, ...dims].slice(-2);
    const [width, height] = [columns, rows].map((side) => Math.min(side, MOST_MAP_SIDE));
    const cells = new Float32Array(width * height).fill(-Infinity);
    numbers.forEach((number, index) => {
        const place = last ? Math.floor(index / dims[2]) : index % (rows * columns);
        const x = Math.floor(((place % columns) * width) / columns);
        const y = Math.floor((Math.floor(place / columns) * height) / rows);
        if (number > cells[y * width + x]) cells[y * width + x] = number;
    });
    const { least, most } = summarize(cells);
    const image = new ImageData(width, height);
    cells.forEach((cell, index) => {
        const heat =
            Math.min(Math.max((cell - least) / (most - least) || 0, 0), 0.999) * (HEAT.length - 1);
        const [low, high] = HEAT.slice(Math.floor(heat));
        image.data.set(
            [...low.map((part, i) => part + (high[i] - part) * (heat % 1)), 255],
            4 * index,
        );
    });
    return draw(image, Math.max(rows / columns, columns / rows) > 4 ? "coarse map" : "coarse");
}

/** @param {Tensor} tensor @param {number[]} dims */
function summary(tensor, dims) {
    const numbers = numbersOf(tensor);
    if (numbers.length <= 1)
        return [element("strong", "", Array.from(numbers, brief).join() || "Empty")];
    const { least, most, mean, others } = summarize(numbers);
    const notes = [`From ${brief(least)} to ${brief(most)}, with a mean of ${brief(mean)}.`];
    if (others) notes.push(`${others} are not finite.`);
    if (dims.length > 2) notes.push("Each place shows its greatest channel.");
    return [heatMap(numbers, dims), element("p", "", notes.join(" "))];
}

/**
 * @param {string} name
 * @param {Tensor} tensor
 * @param {import("./pictures.js").Settings} settings
 * @param {string[]} labels
 */
export function viewOutput(name, tensor, settings, labels) {
    const dims = tensor.shape.filter((size) => size !== 1);
    const planes = planesOf(tensor.shape);
    let content;
    if (planes && Math.max(planes.width / planes.height, planes.height / planes.width) <= 8) {
        const { image, stretched } = toImage(tensor, planes, settings);
        content = [
            draw(image),
            ...(stretched ? [element("p", "", "Stretched from black to white.")] : []),
        ];
    } else {
        content =
            dims.length === 1 && dims[0] > 1 ? ranking(tensor, labels) : summary(tensor, dims);
    }
    return card("Output", name, tensor, ...content);
}
