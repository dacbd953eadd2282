import { oneServer } from './chat/one-server.ts';
import { chatSuite } from './chat/suite.ts';

chatSuite(oneServer);
