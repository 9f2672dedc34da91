//go:build !linux

package agenttest

import "testing"

func isolated(t *testing.T) bool {
	t.Skip("agent CLIs run only inside a Linux network namespace")
	return false
}
