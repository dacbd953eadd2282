/** @jsxImportSource preact */
import { effect } from '@preact/signals';
import { render } from 'preact';
import { keepPickInAddress } from './address.ts';
import { Charts } from './charts.tsx';
import { connect } from './connection.ts';
import { Details } from './details.tsx';
import { Header } from './header.tsx';
import { Log } from './log.tsx';
import { Overview } from './overview.tsx';
import { head } from './session.ts';
import { Sessions } from './sessions.tsx';
import { takeShortcut } from './shortcuts.ts';
import { Timeline } from './timeline.tsx';

keepPickInAddress();
connect();
addEventListener('keydown', takeShortcut);
effect(() => void (document.title = [head.value?.title, 'agentchart'].filter(Boolean).join(' · ')));

render(
  <>
    <Header />
    <Sessions />
    <main>
      <Overview />
      <Charts />
      <Timeline />
      <Log />
      <Details />
    </main>
  </>,
  document.body,
);
