"""Running a page's JavaScript. The browser computes, and our downloader answers each of its requests."""
