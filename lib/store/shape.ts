// Checks of stored JSON. Building and running a schema library's checks took a third of the time
// that a refused call may cost.

/** Gives the value with its defaults filled in, or throws a ShapeError. */
export type Shape<T> = (value: unknown) => T;

export class ShapeError extends Error {
  /** The keys that lead to the bad value. */
  readonly path: string[] = [];
}

function fail(): never {
  throw new ShapeError();
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function number(value: unknown): number {
  return typeof value === "number" && Number.isFinite(value) ? value : fail();
}

export function string(value: unknown): string {
  return typeof value === "string" ? value : fail();
}

export function boolean(value: unknown): boolean {
  return typeof value === "boolean" ? value : fail();
}

export function oneOf<const T>(...choices: T[]): Shape<T> {
  return (value) => choices.includes(value as T) ? value as T : fail();
}

export function optional<T>(shape: Shape<T>): Shape<T | undefined> {
  return (value) => value === undefined ? undefined : shape(value);
}

export function nullable<T>(shape: Shape<T>): Shape<T | null> {
  return (value) => value === undefined || value === null ? null : shape(value);
}

/** A value that is `absent` when missing or null. */
export function or<T>(shape: Shape<T>, absent: T): Shape<T> {
  return (value) => shape(value ?? absent);
}

/** Empty when missing. */
export function array<T>(item: Shape<T>): Shape<T[]> {
  return (value) => Array.isArray(value) ? value.map(item) : value === undefined ? [] : fail();
}

export function tuple<T extends unknown[]>(...items: { [K in keyof T]: Shape<T[K]> }): Shape<T> {
  return (value) => Array.isArray(value) ? items.map((item, i) => item(value[i])) as T : fail();
}

/** Empty when missing. */
export function record<T>(item: Shape<T>): Shape<Record<string, T>> {
  return (value = {}) => {
    const checked: Record<string, T> = {};
    for (const key in isObject(value) ? value : fail()) checked[key] = item(Object(value)[key]);
    return checked;
  };
}

/** A field that may be undefined may be left out. */
type Fields<T> =
  & { [K in keyof T as undefined extends T[K] ? never : K]: T[K] }
  & { [K in keyof T as undefined extends T[K] ? K : never]?: T[K] };

/** Keys that it does not name are kept, so that a rewrite loses nothing. */
export function object<T>(fields: { [K in keyof T]: Shape<T[K]> }): Shape<Fields<T>> {
  return (value) => {
    const checked: Record<string, unknown> = isObject(value) ? { ...value } : fail();
    for (const key in fields) {
      try {
        const field = fields[key](checked[key]);
        if (field !== undefined) checked[key] = field;
      } catch (error) {
        if (error instanceof ShapeError) error.path.unshift(key);
        throw error;
      }
    }
    return checked as Fields<T>;
  };
}
