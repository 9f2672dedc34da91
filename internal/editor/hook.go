package editor

const claimTool = "castellan_claim_zone"
