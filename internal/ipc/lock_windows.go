package ipc

import "os"

// tryLock leaves every lock to Lock.
func tryLock(*os.File) (unlock func()) { return nil }
