export { fileStore } from './stores/file/file-store.ts';
export { JournalFileError } from './stores/file/scan.ts';
export { type SqliteStore, sqliteStore } from './stores/sqlite/sqlite-store.ts';
