import { argv } from 'node:process';
import { printRounds } from './round.js';

await printRounds(argv[2]);
