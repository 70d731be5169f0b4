// Runs one script in QuickJS, and gives its result as JSON text.
// The binding would hand out objects as handles, and 2**40 as a float.
(source, bindings) => {
  const { parse, stringify, rawJSON } = JSON;
  const define = (target, name, value) =>
    Object.defineProperty(target, name, { value, writable: true, configurable: true });

  // On Conductor the inputs are Java's lists and maps.
  const same = (a, b) =>
    a === b ||
    (a instanceof Object && b instanceof Object && Array.isArray(a) === Array.isArray(b) &&
      Object.keys(a).length === Object.keys(b).length &&
      Object.keys(a).every(key => Object.hasOwn(b, key) && same(a[key], b[key])));
  const holds = (list, wanted) => list.some(item => same(item, wanted));
  const lookUp = (map, key, otherwise = null) => (Object.hasOwn(map, key) ? map[key] : otherwise);
  const within = (list, index) => {
    if (Number.isInteger(index) && index >= 0 && index < list.length) return index;
    throw new RangeError(`index ${index} is outside a list of ${list.length}`);
  };
  const listMethods = {
    size() { return this.length; },
    isEmpty() { return this.length === 0; },
    get(index) { return this[within(this, index)]; },
    contains(item) { return holds(this, item); },
    containsAll(items) { return items.every(item => holds(this, item)); },
    equals(other) { return same(this, other); },
    subList(from, to) { return this.slice(from, to); },
    toArray() { return [...this]; },
    set(index, item) { return this.splice(within(this, index), 1, item)[0]; },
    add(...given) {
      this.splice(given.length > 1 ? given[0] : this.length, 0, given.at(-1));
      return true;
    },
    addAll(items) {
      for (const item of [...items]) this.push(item);
      return items.length > 0;
    },
    remove(which) {
      if (typeof which === "number") return this.splice(within(this, which), 1)[0];
      const index = this.findIndex(item => same(item, which));
      if (index >= 0) this.splice(index, 1);
      return index >= 0;
    },
  };
  const mapMethods = {
    size() { return Object.keys(this).length; },
    isEmpty() { return Object.keys(this).length === 0; },
    get(key) { return lookUp(this, key); },
    getOrDefault(key, otherwise) { return lookUp(this, key, otherwise); },
    containsKey(key) { return Object.hasOwn(this, key); },
    containsValue(value) { return holds(Object.values(this), value); },
    equals(other) { return same(this, other); },
    keySet() { return Object.keys(this); },
    values() { return Object.values(this); },
    entrySet() {
      return Object.entries(this).map(([key, value]) => ({ getKey: () => key, getValue: () => value }));
    },
    putAll(other) { Object.assign(this, other); },
    put(key, value) {
      const old = lookUp(this, key);
      this[key] = value;
      return old;
    },
    remove(key) {
      const old = lookUp(this, key);
      delete this[key];
      return old;
    },
  };
  // Only the methods that the script calls exist, so that a missing `$.shirt.size` stays undefined.
  const called = new Set(Array.from(source.matchAll(/\.\s*(\w+)\s*\(/g), match => match[1]));
  const inputMap = {};
  for (const name of called) {
    if (Object.hasOwn(listMethods, name)) define(Array.prototype, name, listMethods[name]);
    if (Object.hasOwn(mapMethods, name)) define(inputMap, name, mapMethods[name]);
  }

  // QuickJS has no locale data, and would ignore a locale, a time zone and any other option.
  const refuseOptions = (type, name, allowed = 0, method = type.prototype[name]) =>
    define(type.prototype, name, function (...given) {
      if (given.slice(allowed).every(each => each === undefined)) return method.apply(this, given);
      throw new RangeError(`${name} cannot take a locale, a timeZone or other options: Intl is not available`);
    });
  for (const type of [Date, Number, BigInt, Array]) refuseOptions(type, "toLocaleString");
  for (const name of ["toLocaleDateString", "toLocaleTimeString"]) refuseOptions(Date, name);
  for (const name of ["toLocaleLowerCase", "toLocaleUpperCase"]) refuseOptions(String, name);
  refuseOptions(String, "localeCompare", 1);

  // A double would round an integer beyond 2**53.
  define(BigInt.prototype, "toJSON", function () { return rawJSON(String(this)); });
  const revive = (_, value, context) => {
    if (typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(context.source))
      return BigInt(context.source);
    const isMap = value instanceof Object && !Array.isArray(value);
    return isMap ? Object.setPrototypeOf(value, inputMap) : value;
  };
  // Reviving is slow, and few scripts need it.
  const needsReviving = Object.getOwnPropertyNames(inputMap).length > 0 || /[:,[]-?\d{16}/.test(bindings);
  globalThis.$ = needsReviving ? parse(bindings, revive) : parse(bindings);

  const ignore = () => {};
  globalThis.print = ignore;
  globalThis.console = { log: ignore, info: ignore, warn: ignore, error: ignore, debug: ignore };
  return stringify((0, eval)(source)) ?? "null";
}
