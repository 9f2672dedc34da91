package config

// AcceptedFile is where the tools last accepted for a server are kept, or "" if the user has no folder.
func (f Files) AcceptedFile(s Server) string {
	return within(within(f.UserDir, "accepted"), f.recordName(s)+".json")
}

// LoginDir is where a server's tokens are kept, or "" if the user has no folder.
func (f Files) LoginDir(s Server) string {
	return within(within(f.UserDir, "logins"), f.recordName(s))
}

// recordName goes by the server's name and project, so that what is kept of it is found however its entry changes.
func (f Files) recordName(s Server) string {
	project := f.Workspace
	if s.Scope == User {
		project = ""
	}
	return digest([]string{project, s.Name})
}
