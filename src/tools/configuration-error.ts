export class ConfigurationError extends Error {
  override readonly name = 'ConfigurationError';

  /** @param problem A sentence without its full stop, which begins with the field's name. */
  constructor(problem: string) {
    super(`${problem}.`);
  }
}
