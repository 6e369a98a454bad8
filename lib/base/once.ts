/** A value that is made when first asked for, and not at every start. */
export function once<T extends object>(make: () => T): () => T {
  let value: T | undefined;
  return () => value ??= make();
}
