"""The class mix of a target: JCPOT, its peers and its bounds."""
