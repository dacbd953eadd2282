// Tests talk to mocks on loopback, whatever the developer's shell holds.
for (const name of Object.keys(process.env)) {
  if (name.startsWith('ANTHROPIC_')) delete process.env[name];
}
