import { printRounds } from './round.js';

export default { test: (_controller, env) => printRounds(env.baseURL) };
