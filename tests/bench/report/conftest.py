import pytest


@pytest.fixture
def visit(browser):
    """Open a folder's page. It must raise no error or dialog, and fetch nothing."""
    page, trouble = browser.new_page(), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda r: r.is_navigation_request() or trouble.append(r.url))

    def go(folder):
        page.goto((folder / "report.html").as_uri())
        assert page.evaluate("[...document.images].every((image) => image.naturalWidth)")
        return page

    yield go
    page.close()
    assert not trouble
