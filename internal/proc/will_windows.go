package proc

// IfKilled does nothing on Windows.
func IfKilled(...string) (revoke func(), _ error) { return func() {}, nil }
