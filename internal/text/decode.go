package text

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Reader drops a byte order mark from r, and reads UTF-16 where the mark says so.
func Reader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// ReadFile reads a file that a person wrote, through Reader.
func ReadFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(Reader(f))
}

// CheckFile refuses what would take long to read: a file over limit, which is whole MiB, or a device,
// to which a cloned repository can link. Any other fault is left for reading to report.
func CheckFile(path string, limit int64) error {
	if info, err := os.Stat(path); err == nil && (info.Size() > limit || !info.Mode().IsRegular()) {
		return fmt.Errorf("%s: expected a file of at most %d MiB", path, limit>>20)
	}
	return nil
}
