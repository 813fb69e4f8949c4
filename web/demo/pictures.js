// Between pictures and tensors, by the rules of the command line.

/**
 * @typedef {import("pumice").Tensor} Tensor
 * @typedef {{channels: number, height: number, width: number, last: boolean}} Planes
 * @typedef {{range: string, bgr: boolean, size: number[] | null}} Settings  The width comes first.
 */

/**
 * A value is `(pixel - mean) / spread`.
 * @type {Record<string, {mean: number[], spread: number[]}>}
 */
const RANGES = {
    unit: { mean: [0, 0, 0], spread: [255, 255, 255] },
    signed: { mean: [127.5, 127.5, 127.5], spread: [127.5, 127.5, 127.5] },
    bytes: { mean: [0, 0, 0], spread: [1, 1, 1] },
    imagenet: { mean: [123.675, 116.28, 103.53], spread: [58.395, 57.12, 57.375] },
    int8: { mean: [128, 128, 128], spread: [1, 1, 1] },
};
const LEAST_SIDE = 8;

/** @param {import("pumice").DType} dtype @param {Settings} settings */
function rangeOf(dtype, settings) {
    return RANGES[dtype.includes("float") ? settings.range : dtype === "int8" ? "int8" : "bytes"];
}

/**
 * How a shape holds a picture, if it can. A free side is -1.
 *
 * @param {number[] | null} shape
 * @returns {Planes | null}
 */
export function planesOf(shape) {
    if (!shape) return { channels: 3, height: -1, width: -1, last: false };
    if (shape.length < 2 || shape.length > 4 || (shape.length === 4 && shape[0] > 1)) return null;
    const isColours = (/** @type {number} */ size) => [1, 3, 4].includes(size);
    const dims = [1, ...shape].slice(-3);
    const last = !isColours(dims[0]) && isColours(dims[2]);
    const [channels, height, width] = last ? [dims[2], dims[0], dims[1]] : dims;
    const fits = [height, width].every((side) => side < 0 || side >= LEAST_SIDE);
    if (!fits || !(channels < 0 || isColours(channels))) return null;
    return { channels: channels < 0 ? 3 : channels, height, width, last };
}

/** @param {Planes} planes @param {number} channel @param {number} pixel */
function indexOf({ channels, height, width, last }, channel, pixel) {
    return last ? pixel * channels + channel : channel * height * width + pixel;
}

/** @param {import("pumice").DType} dtype @param {number} count @returns {any} */
export function makeArray(dtype, count) {
    const stem = { bool: "uint8", bfloat16: "uint16" }[/** @type {string} */ (dtype)] ?? dtype;
    const name = `${/int64/.test(stem) ? "Big" : ""}${stem[0].toUpperCase()}${stem.slice(1)}Array`;
    const Kind = /** @type {any} */ (globalThis)[name];
    if (!Kind) throw new Error(`The model takes ${dtype}, and this browser has no ${name}.`);
    return new Kind(count);
}

/** @param {ImageBitmap} picture @param {number} width @param {number} height */
export function resize(picture, width, height) {
    const canvas = Object.assign(document.createElement("canvas"), { width, height });
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    context.imageSmoothingQuality = "high";
    context.drawImage(picture, 0, 0, width, height);
    return context.getImageData(0, 0, width, height);
}

/**
 * @param {ImageData} image
 * @param {import("pumice").ValueInfo} input
 * @param {Planes} layout
 * @param {Settings} settings
 * @returns {Tensor}
 */
export function toTensor({ data: rgba, width, height }, { dtype, shape }, layout, settings) {
    const planes = { ...layout, width, height };
    const { channels, last } = planes;
    const { mean, spread } = rangeOf(dtype, settings);
    const data = makeArray(dtype, channels * height * width);
    for (let channel = 0; channel < channels; channel++) {
        const colour = settings.bgr && channel < 3 ? 2 - channel : channel;
        for (let pixel = 0, at = 0; pixel < width * height; pixel++, at += 4) {
            const value =
                channels > 1
                    ? rgba[at + colour]
                    : 0.299 * rgba[at] + 0.587 * rgba[at + 1] + 0.114 * rgba[at + 2];
            data[indexOf(planes, channel, pixel)] = (value - mean[colour % 3]) / spread[colour % 3];
        }
    }
    const dims = last ? [1, height, width, channels] : [1, channels, height, width];
    return { dtype, shape: dims.slice(-(shape?.length ?? 3)), data };
}

/** @param {number} bits */
function fromHalf(bits) {
    const [sign, exponent, fraction] = [
        bits >> 15 ? -1 : 1,
        (bits >> 10) & 31,
        (bits & 1023) / 1024,
    ];
    if (exponent === 31) return fraction ? NaN : sign * Infinity;
    return sign * (exponent ? 1 + fraction : 2 * fraction) * 2 ** (exponent - 15);
}

/** @param {Tensor} tensor @returns {Float32Array} */
export function numbersOf({ dtype, data }) {
    const items = /** @type {ArrayLike<number>} */ (data);
    if (data instanceof Float32Array) return data;
    if (dtype === "bfloat16")
        return new Float32Array(Uint32Array.from(items, (bits) => bits << 16).buffer);
    return Float32Array.from(items, dtype === "float16" ? fromHalf : Number);
}

/**
 * Of those that are finite.
 * @param {Float32Array} numbers
 */
export function summarize(numbers) {
    let [least, most, sum, count] = [Infinity, -Infinity, 0, 0];
    for (const number of numbers) {
        if (!Number.isFinite(number)) continue;
        least = Math.min(least, number);
        most = Math.max(most, number);
        sum += number;
        count++;
    }
    return { least, most, mean: sum / count, others: numbers.length - count };
}

/**
 * Undoes what was done to the input's pixels, or stretches values that this would not suit.
 *
 * @param {Tensor} tensor
 * @param {Planes} planes
 * @param {Settings} settings
 */
export function toImage(tensor, planes, settings) {
    const numbers = numbersOf(tensor);
    const { least, most } = summarize(numbers);
    let { mean, spread } = rangeOf(tensor.dtype, settings);
    const [low, high] = [least, most].map((value) => value * spread[0] + mean[0]);
    const stretched = low < -255 || high > 510 || (high - low < 16 && most > least);
    if (stretched) {
        spread = spread.map(() => 255 / (most - least));
        mean = spread.map((factor) => -least * factor);
    }
    const image = new ImageData(planes.width, planes.height);
    image.data.fill(255);
    for (let colour = 0; colour < 3; colour++) {
        const channel = planes.channels === 1 ? 0 : settings.bgr ? 2 - colour : colour;
        for (let pixel = 0; pixel < planes.width * planes.height; pixel++)
            image.data[4 * pixel + colour] =
                numbers[indexOf(planes, channel, pixel)] * spread[colour] + mean[colour];
    }
    return { image, stretched };
}
