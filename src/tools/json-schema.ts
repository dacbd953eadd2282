export type JsonSchema = Record<string, unknown>;

const MOST_PROBLEMS = 10;

export function inputError(problems: readonly string[]): Error {
  const more = problems.length > MOST_PROBLEMS ? [`and ${problems.length - MOST_PROBLEMS} more`] : [];
  return new Error([...problems.slice(0, MOST_PROBLEMS), ...more].map((problem) => `- ${problem}`).join('\n'));
}

let library: Promise<typeof import('@cfworker/json-schema')> | undefined;

/** The validator is loaded, and the schema indexed, on the first call. */
export function jsonSchemaCheck(schema: JsonSchema): (input: unknown) => Promise<void> {
  let validator: import('@cfworker/json-schema').Validator | undefined;
  return async (input) => {
    validator ??= new (await (library ??= import('@cfworker/json-schema'))).Validator(structuredClone(schema), {
      shortCircuit: false,
    });
    const { valid, errors } = validator.validate(input);
    if (valid) return;
    // An error is reported again by each schema above it, and the deepest says most.
    const leaves = errors.filter(
      ({ keywordLocation }, at) => !errors[at + 1]?.keywordLocation.startsWith(`${keywordLocation}/`),
    );
    throw inputError(
      leaves.map(({ instanceLocation, error }) => `${instanceLocation.replace(/^#\/?/, '') || 'input'}: ${error}`),
    );
  };
}
