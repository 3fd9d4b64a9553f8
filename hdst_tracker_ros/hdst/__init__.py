"""HDST-GNN, the multi-object tracker."""
