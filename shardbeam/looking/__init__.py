"""Looking at sources and datasets: inspect, report and sprites. No Beam here."""
