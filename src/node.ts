export { fileStore } from './session/file/file-store.ts';
export { JournalFileError } from './session/file/scan.ts';
