import * as fs from 'node:fs';
import { type FileHandle, open } from 'node:fs/promises';
import { join } from 'node:path';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { fileStore, JournalFileError } from '../../../src/node.ts';
import { fileNameOf, recordLine } from '../../../src/stores/file/format.ts';
import { SessionConflictError } from '../../../src/stores/store.ts';
import { note, scratch, stored } from './support.ts';

const probe = await open(import.meta.filename);
const handles: FileHandle = Object.getPrototypeOf(probe);
await probe.close();
const write: (this: FileHandle, bytes: Buffer) => Promise<unknown> = Reflect.get(handles, 'write');

function onNextWrite(act: (bytes: Buffer, write: (bytes: Buffer) => Promise<unknown>) => Promise<unknown>) {
  vi.spyOn(handles, 'write').mockImplementationOnce(function (this: FileHandle, bytes: Buffer) {
    return act(bytes, write.bind(this));
  } as never);
}

async function bytesReadBy(job: () => Promise<unknown>) {
  const read = vi.spyOn(handles, 'read');
  await job();
  const total = read.mock.settledResults.reduce((sum, { value }) => sum + value.bytesRead, 0);
  read.mockRestore();
  return total;
}

const edit = (file: string, change: (text: string) => string) =>
  fs.writeFileSync(file, change(fs.readFileSync(file, 'utf8')));

afterEach(() => vi.restoreAllMocks());

describe('a torn write', () => {
  it('costs its own line only, wherever the journal is cut', async () => {
    const { dir, file, records } = await stored([note('a', 'é😀'), note('b', '\t\n')]);
    const whole = fs.readFileSync(file);
    const ends = [...whole.keys()].filter((at) => whole[at] === 10).slice(1);
    for (let cut = 0; cut <= whole.length; cut++) {
      fs.writeFileSync(file, whole.subarray(0, cut));
      const kept = records.slice(0, ends.filter((end) => end <= cut).length);
      expect(await fileStore(dir).load('s')).toEqual(kept);
      expect(fs.statSync(file).size).toBe(cut);
      await fileStore(dir).append('s', kept.length, note('next'));
      expect(await fileStore(dir).load('s')).toEqual([...kept, note('next')]);
      expect(await fileStore(dir).list()).toMatchObject([{ sessionId: 's' }]);
    }
  });

  it.each([0, 1])("leaves one winner when a rival's write for position %i lands first, cut anywhere", async (at) => {
    const before = [note('a')].slice(0, at);
    const { dir, file } = await stored([...before, note('rival')]);
    const whole = fs.readFileSync(file);
    const start = at && whole.lastIndexOf('\t');
    for (let cut = start; cut <= whole.length; cut++) {
      fs.writeFileSync(file, whole.subarray(0, start));
      onNextWrite((bytes, write) => {
        fs.appendFileSync(file, whole.subarray(start, cut));
        return write(bytes);
      });
      const append = fileStore(dir).append('s', at, note('mine'));
      const rivalWon = cut >= whole.length - 1;
      await (rivalWon ? expect(append).rejects.toThrow(SessionConflictError) : append);
      expect(await fileStore(dir).load('s')).toEqual([...before, note(rivalWon ? 'rival' : 'mine')]);
    }
  });

  it('is read again if it was only a write in progress', async () => {
    const { store, file, records } = await stored();
    const whole = fs.readFileSync(file);
    fs.truncateSync(file, whole.length - 20);
    onNextWrite((bytes, write) => {
      fs.appendFileSync(file, whole.subarray(-20));
      return write(bytes);
    });
    await expect(store.append('s', 2, note('mine'))).rejects.toThrow(SessionConflictError);
    expect(await store.load('s')).toEqual(records);
  });

  it("loses cleanly when a rival's line lands between the two parts of a short write", async () => {
    const { dir, file, store, records } = await stored();
    const whole = fs.readFileSync(file);
    const mine = note('mine', 'é');
    for (let cut = 0; cut < Buffer.byteLength(recordLine(3, mine)) - 1; cut++) {
      fs.writeFileSync(file, whole);
      onNextWrite(async (bytes, write) => {
        await write(bytes.subarray(0, cut));
        await fileStore(dir).append('s', 3, note('rival'));
        await write(bytes.subarray(cut));
        return { bytesWritten: bytes.length };
      });
      await expect(store.append('s', 3, mine)).rejects.toThrow(SessionConflictError);
      await store.append('s', 4, note('next'));
      expect(await store.load('s')).toEqual([...records, note('rival'), note('next')]);
    }
  });

  it('is harmless when the disk fills at any byte, twice, and the record is retried', async () => {
    const { file, store } = await stored([note('a')]);
    const { size } = fs.statSync(file);
    for (let room = 0; room < size; room++) {
      await store.delete('s');
      const attempt = () => {
        onNextWrite((bytes, write) => write(bytes.subarray(0, Math.min(room, bytes.length - 1))));
        return store.append('s', 0, note('a')).finally(() => vi.restoreAllMocks());
      };
      await expect(attempt()).rejects.toThrow(/disk may be full/);
      // This one succeeds if the first lacked only its newline.
      await Promise.allSettled([attempt()]);
      await store.append('s', 0, note('a'));
      expect(await store.load('s')).toEqual([note('a')]);
    }
  });
});

describe('damage', () => {
  it.each<[string, (text: string) => string, number, RegExp]>([
    ['a line of text', (t) => t.replace('\n', '\nhello\n'), 2, /not JSON/],
    ['JSON that is no record', (t) => t.replace('\n', '\n{"a":1}\n'), 2, /not a record/],
    ['a shortened line', (t) => t.replace('"text":"b"}]}', ''), 3, /not JSON/],
    ['a broken last line that is complete', (t) => t.replace('"text":"c"', '"text"#"c"'), 4, /not JSON/],
    ['a tab in the last record', (t) => t.replace('"text":"c"', '"text":"\tc"'), 4, /not JSON/],
    ['a missing record', (t) => t.replace(/.*"position":1.*\n/, ''), 3, /record 1 is missing/],
    ['a missing header', (t) => t.replace(/.*\n/, ''), 1, /header before it is missing/],
    ['a wrong field', (t) => t.replace('"text":"b"', '"text":123'), 3, /entries\[0\]\.text must be a string/],
    ['a newer format', (t) => t.replace('"agentchart":2', '"agentchart":3'), 1, /format version 3/],
    ["another session's file", (t) => t.replace('"sessionId":"s"', '"sessionId":"t"'), 1, /another session/],
  ])('refuses %s with the file and line, and changes nothing', async (_, change, line, reason) => {
    const { dir, file, store } = await stored();
    // File times are coarse, and some of these changes keep the size.
    await new Promise((resolve) => setTimeout(resolve, 20));
    edit(file, change);
    const before = fs.readFileSync(file);
    for (const user of [store, fileStore(dir)]) {
      for (const call of [() => user.append('s', 3, note('d')), () => user.load('s')]) {
        const error = await call().catch((thrown) => thrown);
        expect(error).toBeInstanceOf(JournalFileError);
        expect(error.message).toContain(`${file}, line ${line}:`);
        expect(error.message).toMatch(reason);
      }
    }
    expect(fs.readFileSync(file)).toEqual(before);
  });

  it('refuses bytes that are not UTF-8', async () => {
    const { file, store } = await stored([note('a', 'é')]);
    fs.writeFileSync(file, fs.readFileSync(file, 'utf8'), 'latin1');
    await expect(store.load('s')).rejects.toThrow(/line 2: it is not JSON in UTF-8/);
  });

  it('is not written: a record that would not load is refused', async () => {
    const { store, records } = await stored();
    const append = store.append('s', 3, { id: 'd', entries: [{ type: 'overflowed', model: 'm', tokens: NaN }] });
    await expect(append).rejects.toThrow('record.entries[0].tokens must be a number');
    expect(await store.load('s')).toEqual(records);
  });

  it('does not break the list', async () => {
    const { dir, file, store } = await stored();
    fs.appendFileSync(file, 'damage after the header\n');
    fs.writeFileSync(join(dir, 'notes.txt'), 'hello');
    fs.writeFileSync(join(dir, fileNameOf('text')), 'hello\n');
    fs.writeFileSync(join(dir, fileNameOf('empty')), '');
    fs.copyFileSync(file, join(dir, fileNameOf('copy')));
    fs.mkdirSync(join(dir, fileNameOf('directory')));
    fs.symlinkSync('nowhere', join(dir, fileNameOf('link')));
    expect(await store.list()).toEqual([{ sessionId: 's', updatedAt: expect.any(Number) }]);
  });
});

describe('fileStore', () => {
  it.each<[string, (text: string) => string]>([
    ['CRLF', (t) => t.replaceAll('\n', '\r\n')],
    ['CR', (t) => t.replaceAll('\n', '\r').replaceAll('\t', '')],
    ['blank lines', (t) => `\n${t.replaceAll('\n', '\n \n\n')}`],
    ['a BOM', (t) => `\ufeff${t}`],
    ['no final newline', (t) => t.trimEnd()],
    ['a BOM and no indentation', (t) => `\ufeff${t.replaceAll('\t', '')}`],
  ])('goes on with a journal saved with %s', async (_, change) => {
    const { dir, file, store, records } = await stored();
    edit(file, change);
    expect(await fileStore(dir).load('s')).toEqual(records);
    await store.append('s', 3, note('d'));
    expect(await fileStore(dir).load('s')).toEqual([...records, note('d')]);
    const lines = fs.readFileSync(file, 'utf8').split(/[\r\n]/);
    expect(lines.filter((line) => line.trim()).map((line) => JSON.parse(line.trim()))).toHaveLength(5);
  });

  it('creates nothing until an append, and then only for its owner', async () => {
    const parent = join(scratch(), 'a');
    const dir = join(parent, 'b');
    const store = fileStore(dir);
    await Promise.all([store.load('s'), store.list(), store.generation!('s')]);
    expect(fs.existsSync(parent)).toBe(false);
    await store.append('../s', 0, note('a'));
    const modes = [parent, dir, join(dir, fileNameOf('../s'))].map((path) => fs.statSync(path).mode & 0o777);
    expect(modes).toEqual([0o700, 0o700, 0o600]);
  });

  it('refuses an empty path', () => expect(() => fileStore('')).toThrow(/path of a directory/));

  it('does not resolve until the data and the name are synced, on a retry too', async () => {
    const store = fileStore(scratch());
    vi.spyOn(handles, 'datasync').mockRejectedValueOnce(new Error('data'));
    vi.spyOn(handles, 'sync').mockRejectedValueOnce(new Error('name'));
    await expect(store.append('s', 0, note('a'))).rejects.toThrow('data');
    await expect(store.append('s', 0, note('a'))).rejects.toThrow('name');
    await store.append('s', 0, note('a'));
    expect(await store.load('s')).toEqual([note('a')]);
  });

  it('conflicts after another store deleted the session, or made it again with the same length', async () => {
    const { dir, store, records } = await stored();
    const other = fileStore(dir);
    const stale = () => expect(store.append('s', 3, note('d'))).rejects.toThrow(SessionConflictError);
    await other.delete('s');
    await stale();
    expect(fs.readdirSync(dir)).toEqual(['.deleted']);
    for (const [position, record] of records.entries()) await other.append('s', position, record);
    await stale();
    await stale();
    expect(await store.load('s')).toEqual(records);
    await store.append('s', 3, note('d'));
  });

  it('conflicts when the session is deleted during the append', async () => {
    const { file, store } = await stored();
    onNextWrite((bytes, write) => {
      fs.rmSync(file);
      return write(bytes);
    });
    await expect(store.append('s', 3, note('d'))).rejects.toThrow(SessionConflictError);
  });

  it('holds a line of 50 MB, and reads it neither to append nor to list', async () => {
    const text = 'é'.repeat(25_000_000);
    const { dir, store: writer } = await stored([note('big', text)]);
    const reader = fileStore(dir);
    expect(await bytesReadBy(() => writer.append('s', 1, note('b')))).toBeLessThan(500);
    const entry = (await reader.load('s'))[0]?.entries[0];
    expect(entry?.type === 'noted' && entry.text === text).toBe(true);
    expect(await bytesReadBy(() => reader.append('s', 2, note('c')))).toBeLessThan(500);
    expect(await bytesReadBy(() => reader.list())).toBeLessThan(100_000);
  });

  it('opens the stored journal of version 1, which has every entry type', async () => {
    const dir = join(import.meta.dirname, 'fixtures/v1');
    const store = fileStore(dir);
    expect(await store.list()).toMatchObject([{ sessionId: 'version 1' }]);
    expect(fs.readdirSync(dir)).toEqual([fileNameOf('version 1')]);
    const records = await store.load('version 1');
    expect(records.map(({ id }) => id)).toEqual(['r0', 'r1', 'r2', 'r3', 'r4', 'r5']);
    expect(records[0]?.entries[0]).toEqual({ type: 'claimed', owner: 'first' });
    expect(new Set(records.flatMap(({ entries }) => entries.map(({ type }) => type))).size).toBe(17);
  });
});
