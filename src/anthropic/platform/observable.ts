// The same class as the one from 'rxjs', whose entry loads some 200 files and would add a third to the import time.
export { Observable } from 'rxjs/internal/Observable';
