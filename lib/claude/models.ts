export const FAMILIES = ["opus", "sonnet", "haiku", "fable", "mythos"];

/** The family that an alias or a full id names, if it names one. */
export function familyOf(model: string | null | undefined): string | undefined {
  return model?.toLowerCase().split(/[^a-z]+/).find((word) => FAMILIES.includes(word));
}

export function isFamily(model: string | null): boolean {
  return FAMILIES.some((family) => family === model);
}

/** A cheap model of another family, which can show whether a fault is this model's alone. */
export function anotherModel(model: string | null): string {
  return familyOf(model) === "haiku" ? "sonnet" : "haiku";
}
