package jsonc

import (
	"bytes"
	"fmt"
)

// The parser keeps some hundred bytes for each value, and recurses for each level.
const (
	maxValues = 1_000_000
	maxDepth  = 1000
)

// checkSize refuses a document that the parser could not hold. It leaves syntax for the parser to judge.
func checkSize(data []byte) error {
	values, depth := 0, 0
	for i := 0; i < len(data); i++ {
		switch data[i] {
		case '"':
			for i++; i < len(data) && data[i] != '"'; i++ {
				if data[i] == '\\' {
					i++
				}
			}
		case '/':
			i += commentLength(data[i:]) - 1
		case ',':
			values++
		case '[', '{':
			values, depth = values+1, depth+1
		case ']', '}':
			depth--
		}
		if values > maxValues || depth > maxDepth {
			return fmt.Errorf("expected at most %d values, nested at most %d levels", maxValues, maxDepth)
		}
	}
	return nil
}

// commentLength returns the bytes of the comment that starts data. One that is not ended takes them all.
func commentLength(data []byte) int {
	end := "\n"
	if bytes.HasPrefix(data, []byte("/*")) {
		end = "*/"
	}
	_, rest, _ := bytes.Cut(data[min(len(data), 2):], []byte(end))
	return len(data) - len(rest)
}
